"""Images of any depth, range and number of bands, HEIC photos, cut JPEGs, and padding."""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("read_special_image", f"{__name__}.readers:read_special_image", "Deep, many-band and HEIC files"),
        ExtensionSpec("choose_value_range", f"{__name__}.decision:choose_value_range", "A domain's range of values"),
        ExtensionSpec("apply_value_range", f"{__name__}.mapping:apply_value_range", "From values to RGB"),
        ExtensionSpec("mend_jpeg", f"{__name__}.readers:mend_jpeg", "Read a JPEG that lacks its end"),
        ExtensionSpec("keep_proportions", f"{__name__}.proportions:keep_proportions", "--fit pad and --fit crop"),
    ]
