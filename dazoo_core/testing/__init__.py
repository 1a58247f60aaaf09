"""Public helpers for the tests of plugins."""

from dazoo_core.testing.reference import assert_matches_reference, reference_case
from dazoo_core.testing.toy import toy_dataset, write_folders

__all__ = ["assert_matches_reference", "reference_case", "toy_dataset", "write_folders"]
