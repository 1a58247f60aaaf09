"""Zero-shot classification."""

from collections.abc import Sequence
from typing import ClassVar

from dazoo_core import Method, Needs, Stage
from dazoo_core.settings import Setting


class ZeroShot(Method):
    """Radford et al., "Learning Transferable Visual Models From Natural Language Supervision", ICML 2021.

    Nothing trains. The head's rows are an image-text backbone's embeddings of "A photo of a {label}", so an image
    gets the class whose sentence is nearest. `--head-init 'text:A sketch of a {label}'` changes the sentence, and
    `--head-init FILE` gives the embeddings. The source gives only the names of the classes.

    Departures: one sentence for each class, not the mean of the paper's 80.
    """

    settings: ClassVar[tuple[Setting, ...]] = ("generalization",)
    needs = Needs(target=False, class_embeddings=True)

    def stages(self) -> Sequence[Stage]:
        return [Stage("classify", share=0, source=False)]
