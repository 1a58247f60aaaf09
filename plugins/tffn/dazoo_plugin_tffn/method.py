"""A reconstruction of TFFN."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from dazoo_plugin_parts.adversarial import AdversarialConfig, Discriminator, reverse_gradient
from dazoo_plugin_parts.functions import class_means, mean_vote, weighted_cross_entropy
from pydantic import Field
from torch import Tensor, nn
from torch.optim import Optimizer

from dazoo_core import Batch, Context, Method, Needs, Update, Updates, ramp

_GATE_RATE, _SHARE_RATE = 0.1, 0.05


class TFFNConfig(AdversarialConfig):
    weight: float = Field(default=0.3, ge=0, description="The weight of the domain loss.")
    filtration: int = Field(default=64, ge=0, description="The filtration network's hidden width; 0 for no filter.")
    student: float = Field(default=1.0, ge=0, description="The weight of the student's losses; 0 for no student.")
    consistency: float = Field(default=1.0, ge=0, description="The weight of the filtration consistency loss.")
    temperature: float = Field(default=0.2, gt=0, description="Divides the cosines in the consistency loss.")
    dropout: float = Field(default=0.5, ge=0, lt=1, description="The share of features hidden from the student.")
    confidence: float = Field(default=0.7, ge=0, le=1, description="The least probability of a pseudo-label.")
    balance: float = Field(
        default=1.0,
        ge=0,
        le=4,
        description="How hard pseudo-labels are pulled to the sources' class shares; 0 for not.",
    )


def filtration_consistency(
    gates: Tensor, class_gates: Tensor, labels: Tensor, weights: Tensor, temperature: float
) -> Tensor:
    """Low when each of the `(n, d)` gates is nearest, by cosine, to its class's row of the `(classes, d)` means.

    Cosines are taken about the mean gate. A plain distance would be least for a filter that ignores its input.
    """
    centre = class_gates.mean(0)
    cosines = F.normalize(gates - centre, eps=1e-3) @ F.normalize(class_gates - centre, eps=1e-3).T
    return weighted_cross_entropy(cosines / temperature, labels, weights)


class TFFN(Method):
    """A reconstruction of Li et al., "Transferable feature filtration network for multi-source domain adaptation",
    Knowledge-Based Systems 2023, from its abstract and introduction alone. The parts are the paper's; the losses and
    defaults are dazoo's own, and no published figure is claimed.

    The filtration network gives each feature a gate in (0, 1), `h = 2 a(f) * f`. A teacher, a student and a
    discriminator of all domains read `h`. The teacher's target probabilities `q`, reweighted towards the sources'
    class shares, give the pseudo-labels. A step has two updates, and `c` ramps from 0 to 1:

    1. Filtering moves the backbone, neck, filter and discriminator: `CE(teacher, y) + weight * CE(D(R(h)), domain)
       + c * student * CE(student, confident pseudo-labels) + c * consistency * filtration_consistency`.
    2. Repairing moves the filter and both classifiers, on fixed `f`: the same two classifier losses,
       and `student * CE(student, q)`.

    The prediction is the mean of the teacher's and the student's probabilities.
    """

    config: TFFNConfig
    needs = Needs(sources=2, balanced=True)
    variants = {
        "no-filtration": {"filtration": 0},
        "no-student": {"student": 0},
        "no-consistency": {"consistency": 0},
    }
    class_gates: Tensor
    """Each class's running mean gate over all sources."""
    class_shares: Tensor
    """The running class shares of the sources' labels, and of the teacher's target predictions."""

    def build(self) -> None:
        super().build()
        config, classes, hidden = self.config, len(self.task.classes), self.config.filtration
        self.filtration = nn.Sequential()
        if hidden:
            self.filtration.extend([nn.Linear(self.width, hidden), nn.ReLU(), nn.Linear(hidden, self.width)])
        self.student = nn.Sequential(nn.Dropout(config.dropout), nn.Linear(self.width, classes))
        self.discriminator = Discriminator(self.width, config.discriminator, self.task.sources + 1)
        self.register_buffer("class_gates", torch.full((classes, self.width), 0.5))
        self.register_buffer("class_shares", torch.full((2, classes), 1 / classes))

    def optimizers(self) -> Mapping[str, Optimizer]:
        return {
            "filtering": self.optimizer(self.backbone, self.neck, self.filtration, self.discriminator),
            "repairing": self.optimizer(self.filtration, self.head, self.student),
        }

    def filter(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The filtered features and their gates. A gate of one half leaves its feature as it is."""
        gates = self.filtration(features).sigmoid() if self.config.filtration else torch.full_like(features, 0.5)
        return 2 * gates * features, gates

    def classify(self, features: Tensor) -> Tensor:
        filtered, _ = self.filter(features)
        if not self.config.student:
            return self.head(filtered)
        return mean_vote(torch.stack([self.head(filtered), self.student(filtered)]))

    def step(self, batch: Batch, ctx: Context) -> Updates:
        config, labels, strength = self.config, batch.source.labels, ramp(ctx.progress)
        features = self.embed(torch.cat([batch.source.inputs, batch.target.inputs]))
        filtered, gates = self.filter(features)
        taught = self._teach(filtered.chunk(2)[1], labels)
        confidence, guesses = taught.max(1)
        sure = (confidence >= config.confidence).to(taught)

        def classifier_losses(filtered: Tensor, imitate: bool) -> dict[str, Tensor]:
            source, target = filtered.chunk(2)
            losses = {"source": F.cross_entropy(self.head(source), labels)}
            if config.student:
                logits = self.student(target)
                losses["student"] = config.student * strength * weighted_cross_entropy(logits, guesses, sure)
                if imitate:
                    losses["imitation"] = config.student * F.cross_entropy(logits, taught)
            return losses

        losses = classifier_losses(filtered, imitate=False)
        domains = torch.cat([batch.source.domains, torch.full_like(labels, self.task.sources)])
        domain_logits = self.discriminator(reverse_gradient(filtered, strength))
        losses["domain"] = config.weight * F.cross_entropy(domain_logits, domains)
        if config.filtration and config.consistency:
            self.class_gates.lerp_(class_means(gates.detach().chunk(2)[0], labels, self.class_gates), _GATE_RATE)
            classes, weights = torch.cat([labels, guesses]), torch.cat([torch.ones_like(sure), sure])
            loss = filtration_consistency(gates, self.class_gates, classes, weights, config.temperature)
            losses["consistency"] = config.consistency * strength * loss
        yield Update(losses, ["filtering"])
        yield Update(classifier_losses(self.filter(features.detach())[0], imitate=True), ["repairing"])

    @torch.no_grad()
    def _teach(self, target: Tensor, labels: Tensor) -> Tensor:
        """The teacher's probabilities, reweighted so that no class swallows the others as they feed on themselves."""
        logits = self.head(target)
        seen = torch.stack([F.one_hot(labels, logits.shape[1]).to(logits), logits.softmax(1)])
        self.class_shares.lerp_(seen.mean(1), _SHARE_RATE)
        wanted, given = (self.class_shares + 1e-6).log()
        return (logits + self.config.balance * (wanted - given)).softmax(1)
