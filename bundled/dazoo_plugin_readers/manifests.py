"""Manifests: tables with the columns path, label, domain and split."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from dazoo_core import DazooError, Domain
from dazoo_core.interfaces import Split, means_unlabelled, name_key, split_named
from dazoo_plugin_readers.labels import check_labels, check_spellings
from dazoo_plugin_readers.paths import locate
from dazoo_plugin_readers.tables import Table, read_table

COLUMNS = ("path", "label", "domain", "split")


def read_manifest(file: Path, name: str | None = None, labelled: bool = True) -> list[Domain]:
    """A manifest's domains. Without a domain column, it is one domain, if that is given a `name`."""
    table = read_table(file, COLUMNS[:1], COLUMNS[1:]) if name else read_table(file, COLUMNS[:3], COLUMNS[3:])
    if not len(table):
        raise DazooError(f"{file} has a header but no images. Add one row for each image.")
    classes = {text: text if labelled and text and not means_unlabelled(text) else None for text in set(table["label"])}
    paths, labels, splits = table["path"], [classes[text] for text in table["label"]], table["split"]
    check_labels(labels, file)
    check_spellings("labels", classes.values(), file)
    # The labels may be in one of these, under a header that we do not know.
    unread = table.others if labelled and "label" not in table.columns else ()
    return [
        Domain(
            domain,
            locate([paths[row] for row in rows], file, domain),
            [labels[row] for row in rows],
            _splits(table, rows, [splits[row] for row in rows], domain) if labelled else None,
            ignored=dict.fromkeys(unread, f"columns of {file.name}, which has no `label` column"),
        )
        for domain, rows in _rows_by_domain(table, name or "").items()
    ]


def _rows_by_domain(table: Table, default: str) -> dict[str, Sequence[int]]:
    if "domain" not in table.columns:
        return {default: range(len(table))}
    rows = defaultdict(list)
    for row, text in enumerate(table["domain"]):
        rows[text].append(row)
    if "" in rows:
        raise DazooError(f"{table.where(rows[''][0])} has no domain. Fill it in, or remove the line.")
    spellings = defaultdict(list)
    for text in rows:
        spellings[name_key(text)].append(text)
    check_spellings("domains", (texts[0] for texts in spellings.values()), table.file)
    return {texts[0]: sorted(row for text in texts for row in rows[text]) for _, texts in sorted(spellings.items())}


def _splits(table: Table, rows: Sequence[int], texts: list[str], domain: str) -> list[Split] | None:
    if not any(texts):
        return None
    named = {text: split for text in set(texts) if (split := split_named(text))}
    if wrong := set(texts) - named.keys():
        where = table.where(rows[texts.index(text := max(wrong))])
        fault = f"the split {text!r}" if text else f"no split, but other rows of {domain!r} have one"
        raise DazooError(f"{where} has {fault}. Write train, val or test.")
    return [named[text] for text in texts]
