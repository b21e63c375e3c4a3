"""SPL-OSDA's algorithm 1: pre-training, then alignment and cross-domain mixup in turn."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, one_hot, pad

from adapt.console import say
from adapt.loop import training_steps
from adapt.methods.spl_osda import formulas
from adapt.methods.spl_osda.classifier import WIDTH, Heads, OpenSetClassifier
from adapt.methods.spl_osda.options import Options
from adapt.models.network import Evidence, Network, evidence_of
from adapt.task import Task
from adapt.training import Batches, Sgd, in_mixed_precision, reverse_gradient

MIN_STEPS, MAX_STEPS = 30, 1000


class Training:
    """One run's networks and batches."""

    def __init__(self, options: Options, task: Task) -> None:
        assert task.source is not None
        self.options, self.task, self.source = options, task, task.source
        self.backbone = task.fresh_backbone()
        heads = options.heads if options.has_heads else 0
        self.classifier = OpenSetClassifier(task.feature_size(task.pool), task.classes, heads).to(task.device)
        self.auxiliary = nn.Linear(WIDTH, task.classes).to(task.device)
        self.network = Network(self.backbone, self.classifier)
        size, pool = options.batch_size, task.pool
        self.source_rows = Batches(len(self.source.samples), size, self.source.samples.read_ahead)
        self.target_rows = Batches(max(len(pool), size), size, lambda at: pool.read_ahead(at % len(pool)))
        self.reject_rows = Batches(len(self.source.rejects or ()), max(size // 4, 1))
        self.draws = self.source_rows, self.target_rows, self.reject_rows
        one_pass = max(len(self.source.samples), len(task.pool)) // options.batch_size
        self.steps = options.steps or min(max(one_pass, MIN_STEPS), MAX_STEPS)

    def run(self) -> Network:
        classifier, heads, epochs = self.classifier, self.classifier.heads, self.options.epochs
        aligning = self.sgd(self.backbone, classifier.bottleneck, classifier.main, self.auxiliary)
        mixing = self.sgd(nn.Identity(), heads or nn.Identity())
        if heads is not None:
            self.pretrain(heads)
        period, survey = self.steps if heads is None else 2 * self.steps, None
        carried = self.auxiliary, aligning, mixing, *self.draws
        for step in training_steps("Training SPL-OSDA", epochs * period, self.network, *carried):
            epoch, at = divmod(step, period)
            if heads is None or at < self.steps:
                ramp = formulas.reversal_ramp((epoch * self.steps + at) / (epochs * self.steps))
                aligning.step(self.alignment_loss(ramp if self.options.reversal_ramp else 1))
                survey = None
                continue
            pool, threshold = survey = survey or self.survey()
            mixing.step(self.mixup_loss(heads, pool, threshold))
            if step + 1 == epochs * period:
                share = self.admitted(heads, pool.embedding, threshold).float().mean()
                say(
                    f"SPL-OSDA's last epoch admitted {share:.0%} of the pool as known, at h = {threshold:.3f}"
                )
        return self.network.eval()

    def sgd(self, backbone: nn.Module, *layers: nn.Module) -> Sgd:
        rate, weight_decay = self.options.learning_rate, self.options.weight_decay
        return Sgd(backbone, nn.ModuleList(layers), rate, weight_decay, lambda at: (1 + 1e-3 * at) ** -0.75)

    def embed(self, inputs: Tensor) -> Tensor:
        """F(x)."""
        return self.classifier.embed(in_mixed_precision(self.backbone, inputs))

    def source_batch(self) -> tuple[Tensor, Tensor]:
        """Inputs and labels. The source's examples to reject, if it has any, come as class K."""
        rows = next(self.source_rows)
        inputs, labels = self.source.samples.view(rows, "weak"), self.source.labels[rows]
        if not self.source.rejects:
            return inputs, labels
        extra = self.source.rejects.view(next(self.reject_rows), "weak")
        return torch.cat([inputs, extra]), pad(labels, (0, len(extra)), value=self.task.classes)

    def target_batch(self) -> Tensor:
        """Rows of the pool. A small pool repeats, since BatchNorm cannot train on a single row."""
        return (next(self.target_rows) % len(self.task.pool)).to(self.task.device)

    def indicators(self, labels: Tensor) -> Tensor:
        """N×K: 1[k = y], which is all zeros for an example to reject."""
        return one_hot(labels, self.task.classes + 1)[:, :-1].float()

    def pretrain(self, heads: Heads) -> None:
        """Step 1: F and the heads learn the source."""
        sgd = self.sgd(self.backbone, self.classifier.bottleneck, heads)
        self.network.train()
        for _ in training_steps("Pre-training SPL-OSDA", self.steps, self.network, sgd, *self.draws):
            sgd.step(self.heads_loss(heads, [self.source_batch() for _ in range(self.options.heads)]))

    def heads_loss(self, heads: Heads, own_batches: list[tuple[Tensor, Tensor]]) -> Tensor:
        """Σ_k L_k: each head's cross-entropy on its own batch (eqs. 16 and 21, reconstructed)."""
        inputs, labels = map(torch.cat, zip(*own_batches, strict=True))
        with torch.set_grad_enabled(self.network.training):
            embedding = self.embed(inputs).unflatten(0, (len(own_batches), -1))
        targets = self.indicators(labels)
        targets[labels == self.task.classes] = 1 / self.task.classes
        return len(own_batches) * cross_entropy(heads(embedding).flatten(0, 1), targets)

    def alignment_loss(self, reversal: float) -> Tensor:
        """Step 2a. G_C minimises L_C + L_adv, F minimises L_C − L_adv, G_aux L_aux + L_nwd (eqs. 10-12)."""
        self.network.train()
        inputs, labels = self.source_batch()
        sources = len(labels)
        domains = [inputs, self.task.pool.view(self.target_batch(), "weak")]
        passes = [torch.cat(domains)] if self.options.joint_batch else domains
        embedding = torch.cat([self.embed(batch) for batch in passes])
        loss = cross_entropy(self.classifier.main(embedding[:sources]), labels)
        auxiliary = None
        if self.options.has_auxiliary:
            # Detached: an F that fooled G_aux would align the unknown examples too.
            auxiliary = formulas.leaky_softmax(self.auxiliary(embedding.detach()))
            loss += formulas.auxiliary_loss(auxiliary[:sources], self.indicators(labels))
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

    def survey(self) -> tuple[Evidence, float]:
        """Step 2b: the pool's evidence, and h. It freezes F, so what the mixup reads of both stays true."""
        self.network.eval()
        pool = evidence_of(self.classifier, self.task.pool.features(self.backbone))
        by_hand = self.task.open_set.threshold
        return pool, self.options.rule(pool).threshold if by_hand is None else by_hand

    def mixup_loss(self, heads: Heads, pool: Evidence, threshold: float) -> Tensor:
        """Step 2c."""
        own_batches = [self.mixed_batch(heads, pool, threshold) for _ in range(self.options.heads)]
        return self.heads_loss(heads, own_batches)

    @torch.no_grad()
    def admitted(self, heads: Heads, embedding: Tensor, threshold: float) -> Tensor:
        """ω ≥ h, by the heads as they are now."""
        return self.options.omega(heads(embedding).softmax(dim=2).transpose(0, 1)) >= threshold

    def mixed_batch(self, heads: Heads, pool: Evidence, threshold: float) -> tuple[Tensor, Tensor]:
        inputs, labels = self.source_batch()
        if self.options.variant == "no-mixup":
            return inputs, labels
        rows = self.target_batch()
        admitted = self.admitted(heads, pool.embedding[rows], threshold)
        paired, partners = formulas.partners(labels, pool.probabilities[rows].argmax(dim=1), admitted)
        target = self.task.pool.view(rows[partners], "weak")
        return formulas.mix(inputs, paired, target, self.options.source_share), labels
