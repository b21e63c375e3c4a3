"""The paper's two baselines, which see only the labelled target examples."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from adapt.methods.plr_sa.layers import Encoder, TargetClassifier, shared_classifier
from adapt.methods.plr_sa.optimisation import minimise, within_span
from adapt.methods.plr_sa.options import Options
from adapt.training.task import Task


def target_network(task: Task, options: Options) -> TargetClassifier:
    """NNt: PLR-SA's target encoder, classifier and schedule, with L_hard as the only loss."""
    features, labels = _labelled(task)
    encoder, head = Encoder(features.shape[1], options.hidden_size), shared_classifier(task.classes)
    layers = nn.Sequential(encoder, head).to(task.device)
    with within_span(encoder, features, options) as inputs:
        minimise(lambda _: cross_entropy(layers(inputs), labels), layers, options)
    return TargetClassifier(encoder, head)


def target_svm(task: Task, options: Options) -> TargetClassifier:
    """SVMt: a linear SVM for each class against the rest. Its decision values serve as logits."""
    from sklearn.svm import LinearSVC

    features, labels = _labelled(task)
    svm = LinearSVC(C=options.svm_cost, random_state=task.seed).fit(
        features.cpu().numpy(), labels.cpu().numpy()
    )
    weight, bias = torch.from_numpy(svm.coef_), torch.from_numpy(svm.intercept_)
    if task.classes == 2:  # scikit-learn then fits only the second class's SVM.
        weight, bias = torch.cat([-weight, weight]), torch.cat([-bias, bias])
    head = nn.Linear(features.shape[1], task.classes)
    head.load_state_dict({"weight": weight, "bias": bias})
    return TargetClassifier(nn.Identity(), head.to(task.device))


def _labelled(task: Task) -> tuple[Tensor, Tensor]:
    known = task.answers.known()
    return normalize(task.pool.view(known.rows), dim=1), known.labels
