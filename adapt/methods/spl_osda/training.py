"""SPL-OSDA's algorithm 1: pre-training, then alignment and cross-domain mixup in turn."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from adapt.methods.spl_osda import formulas
from adapt.methods.spl_osda.classifier import WIDTH, Heads, OpenSetClassifier
from adapt.methods.spl_osda.options import Options
from adapt.models.network import Evidence, Network, evidence_of
from adapt.training.minibatches import Batches, SourceBatches, class_targets
from adapt.training.optimisation import Sgd, in_mixed_precision, reversal_ramp, reverse_gradient
from adapt.training.steps import training_steps
from adapt.training.task import Task
from adapt.utils.console import say

MIN_STEPS, MAX_STEPS = 30, 1000


class Training:
    """One run's networks and batches."""

    def __init__(self, options: Options, task: Task) -> None:
        assert task.source is not None
        self.options, self.task = options, task
        self.backbone = task.fresh_backbone()
        heads = options.heads if options.has_heads else 0
        self.classifier = OpenSetClassifier(task.feature_size(task.pool), task.classes, heads).to(task.device)
        self.auxiliary = nn.Linear(WIDTH, task.classes).to(task.device)
        self.network = Network(self.backbone, self.classifier)
        size, pool = options.batch_size, task.pool
        self.source_batches = SourceBatches(task.source, task.classes, size)
        self.target_rows = Batches(max(len(pool), size), size, lambda at: pool.read_ahead(at % len(pool)))
        self.draws = *self.source_batches.draws, self.target_rows
        one_pass = max(len(task.source.samples), len(pool)) // size
        self.steps = options.steps or min(max(one_pass, MIN_STEPS), MAX_STEPS)

    def run(self) -> Network:
        classifier, heads, epochs = self.classifier, self.classifier.heads, self.options.epochs
        aligning = self.sgd(self.backbone, classifier.bottleneck, classifier.main, self.auxiliary)
        mixing = self.sgd(nn.Identity(), heads or nn.Identity())
        if heads is not None:
            self.pretrain(heads)
        period, evaluation = self.steps if heads is None else 2 * self.steps, None
        state = self.auxiliary, aligning, mixing, *self.draws
        for step in training_steps("Training SPL-OSDA", epochs * period, self.network, *state):
            epoch, at = divmod(step, period)
            if heads is None or at < self.steps:
                ramp = reversal_ramp((epoch * self.steps + at) / (epochs * self.steps))
                aligning.step(self.alignment_loss(ramp if self.options.reversal_ramp else 1))
                evaluation = None
                continue
            pool, threshold = evaluation = evaluation or self.evaluate_pool()
            mixing.step(self.mixup_loss(heads, pool, threshold))
            if step + 1 == epochs * period:
                share = self.admitted(heads, pool.embedding, threshold).float().mean()
                say(
                    f"SPL-OSDA's last epoch admitted {share:.0%} of the pool as known, at h = {threshold:.3f}"
                )
        return self.network.eval()

    def sgd(self, backbone: nn.Module, *layers: nn.Module) -> Sgd:
        rate, weight_decay = self.options.learning_rate, self.options.weight_decay
        return Sgd(backbone, nn.ModuleList(layers), rate, weight_decay, decay=1e-3)

    def embed(self, inputs: Tensor) -> Tensor:
        """F(x)."""
        return self.classifier.embed(in_mixed_precision(self.backbone, inputs))

    def target_batch(self) -> Tensor:
        """Rows of the pool. A small pool repeats, since BatchNorm cannot train on a single row."""
        return (next(self.target_rows) % len(self.task.pool)).to(self.task.device)

    def pretrain(self, heads: Heads) -> None:
        """Step 1: F and the heads learn the source."""
        sgd = self.sgd(self.backbone, self.classifier.bottleneck, heads)
        self.network.train()
        for _ in training_steps("Pre-training SPL-OSDA", self.steps, self.network, sgd, *self.draws):
            sgd.step(self.heads_loss(heads, [next(self.source_batches) for _ in range(self.options.heads)]))

    def heads_loss(self, heads: Heads, own_batches: list[tuple[Tensor, Tensor]]) -> Tensor:
        """Σ_k L_k: each head's cross-entropy on its own batch (eqs. 16 and 21, reconstructed)."""
        inputs, labels = map(torch.cat, zip(*own_batches, strict=True))
        with torch.set_grad_enabled(self.network.training):
            embedding = self.embed(inputs).unflatten(0, (len(own_batches), -1))
        targets = class_targets(labels, self.task.classes, rejected=1 / self.task.classes)
        return len(own_batches) * cross_entropy(heads(embedding).flatten(0, 1), targets)

    def alignment_loss(self, reversal: float) -> Tensor:
        """Step 2a. G_C minimises L_C + L_adv, F minimises L_C − L_adv, G_aux L_aux + L_nwd (eqs. 10-12)."""
        self.network.train()
        inputs, labels = next(self.source_batches)
        sources = len(labels)
        domains = [inputs, self.task.pool.view(self.target_batch(), "weak")]
        passes = [torch.cat(domains)] if self.options.joint_batch else domains
        embedding = torch.cat([self.embed(batch) for batch in passes])
        loss = cross_entropy(self.classifier.main(embedding[:sources]), labels)
        auxiliary = None
        if self.options.has_auxiliary:
            # Detached: an F that fooled G_aux would align the unknown examples too.
            auxiliary = formulas.leaky_softmax(self.auxiliary(embedding.detach()))
            targets = class_targets(labels, self.task.classes, rejected=0)
            loss += formulas.auxiliary_loss(auxiliary[:sources], targets)
            discrepancy = formulas.nuclear_discrepancy(auxiliary[:sources], auxiliary[sources:])
            loss += self.options.nuclear_weight * discrepancy
        unknown = self.classifier.unknown(reverse_gradient(embedding, reversal))
        return loss + self.options.adversarial_weight * self.adversarial_loss(unknown, auxiliary, sources)

    def adversarial_loss(self, unknown: Tensor, auxiliary: Tensor | None, sources: int) -> Tensor:
        if self.options.variant == "osbp":
            return formulas.boundary_loss(unknown[sources:]).mean()
        source, target = formulas.adversarial_terms(
            unknown, formulas.known_weight(unknown, auxiliary), sources
        )
        return target if self.options.variant == "no-source-term" else source + target

    def evaluate_pool(self) -> tuple[Evidence, float]:
        """Step 2b: the pool's evidence, and h. It freezes F, so both stay valid during the mixup."""
        self.network.eval()
        pool = evidence_of(self.classifier, self.task.pool.features(self.backbone))
        fixed = self.task.open_set.threshold
        return pool, self.options.rule(pool).threshold if fixed is None else fixed

    def mixup_loss(self, heads: Heads, pool: Evidence, threshold: float) -> Tensor:
        """Step 2c."""
        own_batches = [self.mixed_batch(heads, pool, threshold) for _ in range(self.options.heads)]
        return self.heads_loss(heads, own_batches)

    @torch.no_grad()
    def admitted(self, heads: Heads, embedding: Tensor, threshold: float) -> Tensor:
        """ω ≥ h, by the heads as they are now."""
        return self.options.omega(heads(embedding).softmax(dim=2).transpose(0, 1)) >= threshold

    def mixed_batch(self, heads: Heads, pool: Evidence, threshold: float) -> tuple[Tensor, Tensor]:
        inputs, labels = next(self.source_batches)
        if self.options.variant == "no-mixup":
            return inputs, labels
        rows = self.target_batch()
        admitted = self.admitted(heads, pool.embedding[rows], threshold)
        paired, partners = formulas.partners(labels, pool.probabilities[rows].argmax(dim=1), admitted)
        target = self.task.pool.view(rows[partners], "weak")
        return formulas.mix(inputs, paired, target, self.options.source_share), labels
