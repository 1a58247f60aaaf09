"""The benchmarks' classes, and the published choices among them for open-set, partial and universal tasks."""

from collections.abc import Sequence

from dazoo_core import ClassSplit


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _universal(names: tuple[str, ...], shared: int, source_only: int) -> ClassSplit:
    """The first classes are shared, the next are the source's alone, and the rest are the target's alone."""
    return ClassSplit(names[: shared + source_only], source_only=names[shared : shared + source_only])


OFFICE31 = _names(
    "back_pack bike bike_helmet bookcase bottle calculator desk_chair desk_lamp desktop_computer file_cabinet "
    "headphones keyboard laptop_computer letter_tray mobile_phone monitor mouse mug paper_notebook pen phone printer "
    "projector punchers ring_binder ruler scissors speaker stapler tape_dispenser trash_can"
)
OFFICE_CALTECH = _names("back_pack bike calculator headphones keyboard laptop_computer monitor mouse mug projector")
OFFICE_HOME = _names(
    "Alarm_Clock Backpack Batteries Bed Bike Bottle Bucket Calculator Calendar Candles Chair Clipboards Computer Couch "
    "Curtains Desk_Lamp Drill Eraser Exit_Sign Fan File_Cabinet Flipflops Flowers Folder Fork Glasses Hammer Helmet "
    "Kettle Keyboard Knives Lamp_Shade Laptop Marker Monitor Mop Mouse Mug Notebook Oven Pan Paper_Clip Pen Pencil "
    "Postit_Notes Printer Push_Pin Radio Refrigerator Ruler Scissors Screwdriver Shelf Sink Sneakers Soda Speaker "
    "Spoon TV Table Telephone ToothBrush Toys Trash_Can Webcam"
)
VISDA = _names("aeroplane bicycle bus car horse knife motorcycle person plant skateboard train truck")
PACS = _names("dog elephant giraffe guitar horse house person")
VLCS = _names("bird car chair dog person")
TERRA = _names("bird bobcat cat coyote dog empty opossum rabbit raccoon squirrel")
DIGITS = tuple("0123456789")
CIFAR10 = _names("airplane automobile bird cat deer dog frog horse ship truck")
DOMAINNET_126 = _names(
    "aircraft_carrier alarm_clock ant anvil asparagus axe banana basket bathtub bear bee bird blackberry blueberry "
    "bottlecap broccoli bus butterfly cactus cake calculator camel camera candle cannon canoe carrot castle cat "
    "ceiling_fan cello cell_phone chair chandelier coffee_cup compass computer cow crab crocodile cruise_ship dog "
    "dolphin dragon drums duck dumbbell elephant eyeglasses feather fence fish flamingo flower foot fork frog giraffe "
    "goatee grapes guitar hammer helicopter helmet horse kangaroo lantern laptop leaf lion lipstick lobster "
    "microphone monkey mosquito mouse mug mushroom onion panda peanut pear peas pencil penguin pig pillow pineapple "
    "potato power_outlet purse rabbit raccoon rhinoceros rifle saxophone screwdriver sea_turtle see_saw sheep shoe "
    "skateboard snake speedboat spider squirrel strawberry streetlight string_bean submarine swan table teapot "
    "teddy-bear television The_Eiffel_Tower The_Great_Wall_of_China tiger toe train truck umbrella vase watermelon "
    "whale zebra"
)

_OSBP_UNKNOWN = _names("pen phone printer punchers ring_binder ruler scissors speaker stapler tape_dispenser trash_can")
_OFFICE31_REST = tuple(name for name in OFFICE31 if name not in OFFICE_CALTECH)
_VEHICLES = ClassSplit(_names("bicycle bus car motorcycle train truck"))

OFFICE31_SPLITS = {
    "open-set": ClassSplit(OFFICE31[:20]),
    "osbp": ClassSplit(OFFICE_CALTECH, _OSBP_UNKNOWN),
    "partial": ClassSplit(OFFICE_CALTECH),
    "universal": _universal(OFFICE_CALTECH + _OFFICE31_REST, shared=10, source_only=10),
}
OFFICE_HOME_SPLITS = {
    "open-set": ClassSplit(OFFICE_HOME[:25]),
    "partial": ClassSplit(OFFICE_HOME[:25]),
    "universal": _universal(OFFICE_HOME, shared=10, source_only=5),
}
VISDA_SPLITS = {
    "open-set": _VEHICLES,
    "osbp": _VEHICLES,
    "partial": ClassSplit(VISDA[:6]),
    "universal": _universal(VISDA, shared=6, source_only=3),
}
DIGIT_SPLITS = dict.fromkeys(("open-set", "osbp"), ClassSplit(DIGITS[:5]))


def domainnet_splits(names: Sequence[str]) -> dict[str, ClassSplit]:
    """DomainNet's split goes by alphabetical order, so only a copy with all 345 classes has it."""
    return {"universal": _universal(tuple(names), shared=150, source_only=50)} if len(names) == 345 else {}
