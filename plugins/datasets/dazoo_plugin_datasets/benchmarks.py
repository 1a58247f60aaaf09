"""The benchmarks: their homes, domains, published counts and conventions."""

from dataclasses import replace

from dazoo_plugin_datasets import camera_traps, classes, corruptions, digits, folders, people
from dazoo_plugin_datasets.benchmark import Benchmark, Download, Part
from dazoo_plugin_datasets.folders import class_folders, each

_DOMAINNET = "http://csr.bu.edu/ftp/visda/2019/multi-source"
_TERRA = "https://storage.googleapis.com/public-datasets-lila/caltechcameratraps"
_MNIST = "http://yann.lecun.com/exdb/mnist"
_MNIST_COPY = "https://ossci-datasets.s3.amazonaws.com/mnist"
_MME_LISTS = "https://raw.githubusercontent.com/VisionLearningGroup/SSDA_MME/master/data/txt/multi"
_USPS = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/multiclass"
_SVHN = "http://ufldl.stanford.edu/housenumbers"
_DIGIT_CONVENTIONS = {"augment": "shift", "flips": False, "class_splits": classes.DIGIT_SPLITS}


def _mnist_file(name: str, md5: str) -> Download:
    """MNIST's home refuses its files at times, so the copy that torchvision uses comes first."""
    return Download(f"{_MNIST_COPY}/{name}", ["mnist"], md5, fallback=f"{_MNIST}/{name}")


def _domainnet_images(domain: str) -> Download:
    return Download(f"{_DOMAINNET}/{'groundtruth/' * (domain in ('clipart', 'painting'))}{domain}.zip", [domain])


OFFICE31 = Benchmark(
    "office31",
    "https://faculty.cc.gatech.edu/~judy/domainadapt/",
    "{amazon,dslr,webcam}/images/CLASS/IMAGE.jpg",
    [Part("amazon", ["A"], images=2817), Part("dslr", ["D"], images=498), Part("webcam", ["W"], images=795)],
    each(class_folders),
    ["office", "domain_adaptation_images", "Original_images"],
    classes.OFFICE31,
    {"class_splits": classes.OFFICE31_SPLITS},
)

OFFICE_CALTECH10 = Benchmark(
    "office-caltech10",
    "https://github.com/ChristophRaab/Office_Caltech_DA_Dataset",
    "{amazon,caltech,dslr,webcam}/CLASS/IMAGE.jpg",
    [
        Part("amazon", ["A"], images=958),
        Part("caltech", ["C"], ["caltech10"], 1123),
        Part("dslr", ["D"], images=157),
        Part("webcam", ["W"], images=295),
    ],
    each(folders.office_caltech),
    ["office-caltech", "Office_Caltech_DA_Dataset"],
    classes.OFFICE_CALTECH,
)

OFFICE_HOME = Benchmark(
    "office-home",
    "http://hemanthdv.org/OfficeHome-Dataset/",
    "{Art,Clipart,Product,Real World}/CLASS/IMAGE.jpg",
    [
        Part("art", ["Ar", "A"], images=2427),
        Part("clipart", ["Cl", "C"], images=4365),
        Part("product", ["Pr", "P"], images=4439),
        Part("real_world", ["Rw", "R"], ["real"], 4357),
    ],
    each(class_folders),
    ["OfficeHomeDataset_10072016", "office_home_dg"],
    classes.OFFICE_HOME,
    {"class_splits": classes.OFFICE_HOME_SPLITS},
)

_DOMAINNET_PARTS = [
    Part("clipart", ["c", "clp", "Cl"], images=48_129),
    Part("infograph", ["i", "inf", "In"], images=51_605),
    Part("painting", ["p", "pnt", "Pa"], images=72_266),
    Part("quickdraw", ["q", "qdr", "Qu"], images=172_500),
    Part("real", ["r", "rel", "Rw"], images=172_947),
    Part("sketch", ["s", "skt", "Sk"], images=69_128),
]
DOMAINNET = Benchmark(
    "domainnet",
    "http://ai.bu.edu/M3SDA/",
    "DOMAIN/CLASS/IMAGE.jpg with DOMAIN_train.txt and DOMAIN_test.txt",
    _DOMAINNET_PARTS,
    each(folders.domainnet),
    splits_from=classes.domainnet_splits,
    downloads=[
        download
        for name in (part.name for part in _DOMAINNET_PARTS)
        for download in (
            *(Download(f"{_DOMAINNET}/domainnet/txt/{name}_{split}.txt", [name]) for split in ("train", "test")),
            _domainnet_images(name),
        )
    ],
)

_DOMAINNET_126_PARTS = [
    replace(part, images=None) for part in _DOMAINNET_PARTS if part.name not in ("infograph", "quickdraw")
]
DOMAINNET_126 = Benchmark(
    "domainnet-126",
    f"{DOMAINNET.home} and https://github.com/VisionLearningGroup/SSDA_MME",
    "{clipart,painting,real,sketch}/CLASS/IMAGE.jpg with labeled_source_images_DOMAIN.txt or DOMAIN_list.txt",
    _DOMAINNET_126_PARTS,
    each(folders.domainnet_126),
    ["domainnet", "multi"],
    downloads=[
        download
        for name in (part.name for part in _DOMAINNET_126_PARTS)
        for download in (Download(f"{_MME_LISTS}/labeled_source_images_{name}.txt", [name]), _domainnet_images(name))
    ],
)

VISDA2017 = Benchmark(
    "visda2017",
    "http://ai.bu.edu/visda-2017/",
    "{train,validation}/CLASS/IMAGE",
    [Part("synthetic", ["S", "Syn"], ["train"], 152_397), Part("real", ["R"], ["validation", "val"], 55_388)],
    each(class_folders),
    ["visda", "visda17"],
    classes.VISDA,
    {
        "metrics": ["per-class-accuracy"],
        "class_splits": classes.VISDA_SPLITS,
        "augment": "crop",
        "tasks": ["synthetic:real"],
    },
    [
        Download("http://csr.bu.edu/ftp/visda17/clf/train.tar", ["synthetic"]),
        Download("http://csr.bu.edu/ftp/visda17/clf/validation.tar", ["real"]),
    ],
)

PACS = Benchmark(
    "pacs",
    "http://www.eecs.qmul.ac.uk/~dl307/project_iccv2017",
    "{art_painting,cartoon,photo,sketch}/CLASS/IMAGE",
    [
        Part("art_painting", ["A"], ["art"], 2048),
        Part("cartoon", ["C"], images=2344),
        Part("photo", ["P"], images=1670),
        Part("sketch", ["S"], images=3929),
    ],
    each(folders.pacs),
    ["kfold"],
    classes.PACS,
)

VLCS = Benchmark(
    "vlcs",
    PACS.home,
    "{Caltech101,LabelMe,SUN09,VOC2007}/CLASS/IMAGE.jpg",
    [
        Part("caltech101", ["C"], ["caltech"], 1415),
        Part("labelme", ["L"], images=2656),
        Part("sun09", ["S"], ["sun"], 3282),
        Part("voc2007", ["V"], ["pascal", "voc"], 3376),
    ],
    each(folders.vlcs),
    classes=classes.VLCS,
)

CUB = Benchmark(
    "cub",
    "https://www.vision.caltech.edu/datasets/cub_200_2011/ and https://github.com/thuml/PAN",
    "CUB_200_2011/images/CLASS/IMAGE.jpg and paintings/CLASS/IMAGE.jpg",
    [
        Part("photos", ["C", "Rw"], ["CUB_200_2011", "cub200", "photo", "real"], 11_788),
        Part(
            "paintings",
            ["P", "Pr"],
            ["painting", "CUB_painting", "CUB_paintings", "CUB_200_painting", "cub200_drawing", "drawing"],
            3047,
        ),
    ],
    each(folders.unsplit),
    downloads=[Download("https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz", ["photos"])],
)

IWILDCAM = Benchmark(
    "iwildcam",
    "https://wilds.stanford.edu/datasets/",
    "iwildcam_v2.0/ with metadata.csv, categories.csv and train/IMAGE.jpg",
    [Part("source", ["id"], ["train"]), Part("target", ["test", "ood"], images=57_752)],
    camera_traps.iwildcam,
    ["iwildcam_v2.0"],
    conventions={"metrics": ["macro-f1"], "augment": "study", "tasks": ["source:target"]},
    downloads=[
        Download(
            "https://worksheets.codalab.org/rest/bundles/0x6313da2b204647e79a14b468131fcd64/contents/blob/",
            saved_as="iwildcam_v2.0.tar.gz",
            advice="This host has been down for months at a time, and WILDS names no other. "
            "Any unpacked copy of iwildcam_v2.0 works as iwildcam:FOLDER.",
        )
    ],
)

TERRA_INCOGNITA = Benchmark(
    "terra-incognita",
    "http://lila.science/datasets/caltech-camera-traps",
    "eccv_18_all_images_sm/ with eccv_18_annotation_files/, or location_{38,43,46,100}/CLASS/IMAGE.jpg",
    [Part(f"location_{number}", [f"L{number}"]) for number in (38, 43, 46, 100)],
    camera_traps.terra_incognita,
    classes=classes.TERRA,
    conventions={"augment": "study"},
    downloads=[Download(f"{_TERRA}/eccv_18_{name}.tar.gz") for name in ("annotations", "all_images_sm")],
)

_DIGIT_PARTS = [
    Part("mnist", ["mt"]),
    Part("mnist_m", ["mm"]),
    Part("svhn", ["sv"]),
    Part("syn", ["sy"], ["SynthDigits", "syn_digits"]),
    Part("usps", ["up"]),
]
DIGITS = Benchmark(
    "digits",
    f"{_MNIST}/, {_SVHN}/ and {_USPS}.html#usps",
    "MNIST's four IDX files, SVHN's {train,test}_32x32.mat, usps.bz2 with usps.t.bz2, or mnist_m/",
    _DIGIT_PARTS,
    each(digits.digits),
    classes=classes.DIGITS,
    conventions=_DIGIT_CONVENTIONS,
    downloads=[
        _mnist_file("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        _mnist_file("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
        _mnist_file("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        _mnist_file("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
        Download(f"{_SVHN}/train_32x32.mat", ["svhn"], "e26dedcc434d2e4c54c9b2d4a06d8373"),
        Download(f"{_SVHN}/test_32x32.mat", ["svhn"], "eb5a983be6a315427106f1b164d9cef3"),
        Download(f"{_USPS}/usps.bz2", ["usps"], "ec16c51db3855ca6c91edd34d0e9b197"),
        Download(f"{_USPS}/usps.t.bz2", ["usps"], "8ea070ee2aca1ac39742fdd1ef5ed118"),
    ],
)

DIGIT_FIVE = replace(
    DIGITS,
    name="digit-five",
    home="https://github.com/VisionLearningGroup/VisionLearningGroup.github.io/tree/master/M3SDA/code_MSDA_digit",
    layout="Digit-Five/ with mnist_data.mat and the other five .mat files",
    read=each(digits.digit_five),
    wrappers=["digit5"],
    conventions=_DIGIT_CONVENTIONS | {"tasks": ["leave-one-out"]},
    downloads=(),
)

DIGITS_DG = Benchmark(
    "digits-dg",
    "https://drive.google.com/file/d/15V7EsHfCcfbKgsDmzQKj_DfXt_XYp_P7/view",
    "{mnist,mnist_m,svhn,syn}/{train,val}/DIGIT/IMAGE.jpg",
    [replace(part, images=6000) for part in _DIGIT_PARTS[:4]],
    each(class_folders),
    classes=classes.DIGITS,
    conventions=_DIGIT_CONVENTIONS | {"tasks": ["leave-one-out"]},
)

_CAMERAS = [Part(f"camera{number}", [f"c{number}", f"cam{number}"]) for number in range(1, 7)]
MARKET1501 = Benchmark(
    "market1501",
    "http://www.liangzheng.org/Project/project_reid.html",
    "bounding_box_train/, query/ and bounding_box_test/ with images such as 0001_c1s1_001051_00.jpg",
    [*_CAMERAS, Part("test", images=19_281)],
    people.market,
    ["Market-1501-v15.09.15"],
    conventions={
        "metrics": ["map", "rank-1", "rank-5", "rank-10"],
        "augment": "crop",
        "tasks": ["+".join(part.name for part in _CAMERAS) + ":test"],
        "new_classes": True,
    },
)

CIFAR10_C = corruptions.Corrupted(
    "cifar10-c",
    "https://zenodo.org/records/2535967",
    "CIFAR-10-C/ with labels.npy and CORRUPTION.npy, and for the clean images cifar-10-batches-py/",
    [Part(corruptions.CLEAN, images=60_000), *(Part(name, images=10_000) for name in corruptions.CORRUPTIONS)],
    corruptions.cifar10_c,
    ["cifar-10-batches-py", "cifar10"],
    classes.CIFAR10,
    {"augment": "crop"},
    [
        Download(
            "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz",
            [corruptions.CLEAN],
            "c58f30108f718f92721af3b95e74349a",
        ),
        Download(
            "https://zenodo.org/records/2535967/files/CIFAR-10-C.tar",
            corruptions.CORRUPTIONS,
            "56bf5dcef84df0e2308c6dcbcbbd8499",
        ),
    ],
)

_IMAGENET_C_MD5 = {
    "noise": "e80562d7f6c3f8834afb1ecf27252745",
    "blur": "2d8e81fdd8e07fef67b9334fa635e45c",
    "weather": "33ffea4db4d93fe4a428c40a6ce0c25d",
    "digital": "89157860d7b10d5797849337ca2e5c03",
}
IMAGENET_C = corruptions.Corrupted(
    "imagenet-c",
    "https://zenodo.org/records/2235448 and https://image-net.org/",
    "CORRUPTION/SEVERITY/WORDNET_ID/IMAGE.JPEG, and for the clean images imagenet/train/WORDNET_ID/IMAGE.JPEG",
    [Part(corruptions.CLEAN, folders=["imagenet"]), *(Part(name, images=50_000) for name in corruptions.CORRUPTIONS)],
    corruptions.imagenet_c,
    list(corruptions.ARCHIVES),
    downloads=[
        Download(f"https://zenodo.org/records/2235448/files/{archive}.tar", names, _IMAGENET_C_MD5[archive])
        for archive, names in corruptions.ARCHIVES.items()
    ],
)

IMAGENET_R = Benchmark(
    "imagenet-r",
    "https://github.com/hendrycks/imagenet-r and https://image-net.org/",
    "imagenet-r/WORDNET_ID/IMAGE.jpg, and for the photos imagenet/train/WORDNET_ID/IMAGE.JPEG",
    [Part("photos", folders=["imagenet", "train"]), Part("renditions", ["R"], images=30_000)],
    corruptions.imagenet_r,
    conventions={"tasks": ["photos:renditions"]},
    downloads=[
        Download(
            "https://people.eecs.berkeley.edu/~hendrycks/imagenet-r.tar",
            ["renditions"],
            "a61312130a589d0ca1a8fca1f2bd3337",
        )
    ],
)

BENCHMARKS = {value.name: value for value in list(globals().values()) if isinstance(value, Benchmark)}
