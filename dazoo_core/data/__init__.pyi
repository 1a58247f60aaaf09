# The public names of `dazoo_core.data`, each imported on first use.
from .cache import cache_folder as cache_folder
from .cache import cache_info as cache_info
from .cache import clear_cache as clear_cache
from .folders import image_files as image_files
from .images import cores as cores
from .images import open_image as open_image
from .index import UNREADABLE as UNREADABLE
from .index import content_keys as content_keys
from .index import unreadable_images as unreadable_images
from .layouts import dataset_name as dataset_name
from .lists import list_entries as list_entries
