"""Parts that several plugins share. It offers no method itself; import from its modules.

`adversarial` has the domain discriminator, `functions` pieces of losses, `heads` several classifiers side by side,
`sharpness` the sharpness-aware update, `teacher` a second set of weights, `bank` a memory of the target's features,
`modes` the contexts that extra forward passes need, and `evidence` LogME and the proxy A-distance.
"""

from dazoo_core import hookimpl
from dazoo_core.plugins import ExtensionSpec


@hookimpl
def dazoo_extensions() -> list[ExtensionSpec]:
    return [
        ExtensionSpec("AdversarialConfig", f"{__name__}.adversarial:AdversarialConfig", "A discriminator's options"),
        ExtensionSpec("Discriminator", f"{__name__}.adversarial:Discriminator", "A classifier of domains"),
        ExtensionSpec("reverse_gradient", f"{__name__}.adversarial:reverse_gradient", "Gradient reversal"),
        ExtensionSpec("domain_loss", f"{__name__}.adversarial:domain_loss", "A discriminator's loss"),
    ]
