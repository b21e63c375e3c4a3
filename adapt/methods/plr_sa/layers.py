"""PLR-SA's networks, in SSAN's shapes."""

from torch import Tensor, nn
from torch.nn.functional import leaky_relu, normalize

from adapt.models.network import Evidence

WIDTH = 256
SLOPE = 0.2


def small_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.01)
    return layer


def shared_classifier(classes: int) -> nn.Module:
    return nn.Sequential(small_linear(WIDTH, classes), nn.LeakyReLU(SLOPE))


class Encoder(nn.Module):
    """From one domain's unit-length features to unit-length vectors in the space that both domains share."""

    def __init__(self, features: int, hidden_size: int | None) -> None:
        super().__init__()
        hidden_size = hidden_size or (features + WIDTH) // 2
        self.first = small_linear(features, hidden_size)
        self.second = small_linear(hidden_size, WIDTH)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = leaky_relu(self.first(inputs), SLOPE)
        return normalize(leaky_relu(self.second(hidden), SLOPE), dim=1)

    def change_basis(self, basis: Tensor) -> None:
        """From now on, read `x @ basis` in place of x. `basis` is orthonormal."""
        self.first.weight = nn.Parameter(self.first.weight.detach() @ basis)
        self.first.in_features = basis.shape[1]


class TargetClassifier(nn.Module):
    """What is exported: softmax C(E_t(x / ‖x‖))."""

    def __init__(self, encoder: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder
        self.head = head

    def forward(self, features: Tensor) -> Evidence:
        embedding = self.encoder(normalize(features, dim=1))
        return Evidence.of_logits(self.head(embedding), embedding)
