"""What a result depends on, and the one rule for whether a stored result is current."""

from typing import Any

from pydantic import BaseModel, ConfigDict

SOURCE_DATA, TARGET_DATA, WEIGHTS = "source data", "target data", "weights"
# Processors move the summary of a backbone's output by about 1e-5, and a change of its layers by far more.
_PROBE_TOLERANCE = 1e-3


class Record(BaseModel):
    """A frozen part of a JSON file. `record["name"]` reads the same as `record.name`."""

    model_config = ConfigDict(frozen=True, extra="allow")

    def __getitem__(self, name: str) -> Any:
        return dict(self)[name]


class Identity(Record):
    """Everything that shapes a result. Names and paths are labels, and are not in it.

    Example:
        >>> Identity(options={"steps": 9}).differences(Identity(options={"steps": 5}))
        ['steps was 5, not 9']
    """

    options: dict[str, Any] = {}
    """The resolved options that have an effect."""
    defaulted: tuple[str, ...] = ()
    """The options that have their default. A result from before one of them existed counts as having had it."""
    hashes: dict[str, str] = {}
    """Of the data, the weights and the code, each under the name that a message gives it."""
    behaviour: tuple[float, ...] = ()
    """A summary of the backbone's output for a fixed image."""

    @property
    def data(self) -> tuple[str | None, ...]:
        """The hashes of the source's and the target's images, labels and splits."""
        return self.hashes.get(SOURCE_DATA), self.hashes.get(TARGET_DATA)

    def differences(self, stored: "Identity") -> list[str]:
        """Why a stored result is not the one that this identity asks for.

        Args:
            stored: The result's identity. Hashes that only one of the two has are not compared.

        Returns:
            A phrase for each difference. The result is current if there is none.
        """
        found = [
            f"{name} was {stored.options.get(name, 'not set')}, not {value}"
            for name, value in self.options.items()
            if (stored.options[name] != value if name in stored.options else name not in self.defaulted)
        ]
        changed = [name for name, value in self.hashes.items() if stored.hashes.get(name, value) != value]
        probes = zip(self.behaviour, stored.behaviour, strict=False)  # a result of format 1 has none
        if not changed and any(abs(now - before) > _PROBE_TOLERANCE for now, before in probes):
            changed = ["backbone's behaviour"]
        return found + [f"its {name} changed" for name in changed]

    def without(self, *names: str) -> "Identity":
        """The same identity, less some of its options and hashes."""
        options, hashes = ({k: v for k, v in part.items() if k not in names} for part in (self.options, self.hashes))
        return self.model_copy(update={"options": options, "hashes": hashes})
