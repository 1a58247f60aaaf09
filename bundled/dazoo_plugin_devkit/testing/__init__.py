"""Public helpers for the tests of plugins: the conformance kit, toy data and reference checks."""

from dazoo_plugin_devkit.testing.kit import Verdict, assert_conforms, check_plugin, checks_for
from dazoo_plugin_devkit.testing.method_checks import disagreements_across_processes
from dazoo_plugin_devkit.testing.one_step import Stepper, assert_gradient, tiny_images, tiny_method
from dazoo_plugin_devkit.testing.reference import assert_matches_reference, reference_case
from dazoo_plugin_devkit.testing.toy import toy_dataset, write_folders
from dazoo_plugin_devkit.testing.trial import first_difference, toy_run

__all__ = [
    "Stepper",
    "Verdict",
    "assert_conforms",
    "assert_gradient",
    "assert_matches_reference",
    "check_plugin",
    "checks_for",
    "disagreements_across_processes",
    "first_difference",
    "reference_case",
    "tiny_images",
    "tiny_method",
    "toy_dataset",
    "toy_run",
    "write_folders",
]
