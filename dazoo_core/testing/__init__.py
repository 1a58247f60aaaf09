"""Public helpers for the tests of plugins: the conformance kit, toy data and reference checks."""

from dazoo_core.testing.kit import Verdict, assert_conforms, check_plugin, checks_for
from dazoo_core.testing.method_checks import disagreements_across_processes
from dazoo_core.testing.reference import assert_matches_reference, reference_case
from dazoo_core.testing.toy import toy_dataset, write_folders

__all__ = [
    "Verdict",
    "assert_conforms",
    "assert_matches_reference",
    "check_plugin",
    "checks_for",
    "disagreements_across_processes",
    "reference_case",
    "toy_dataset",
    "write_folders",
]
