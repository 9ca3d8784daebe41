"""A red spot that moves over two backgrounds, which picture methods learn in a second or two."""

import torch

from farreach.core.task import TaskSpec
from farreach.learners.base.group import Group
from farreach.learners.base.method import Context
from farreach.learners.skew_fit.config import SkewFitConfig
from farreach.registry import METHODS

SPEC = TaskSpec((24, 24, 3), None, pixels=True, action_size=1, episode_steps=12, domains=2)
CONFIG = SkewFitConfig(
    hidden=(32, 32),
    batch_size=64,
    discount=0.5,
    learning_rate=5e-3,
    latent_size=2,
    beta=0.1,
    vae_batch_size=4,
    vae_learning_rate=4e-3,
    density_samples=2,
    early_epochs=1,
    early_vae_updates=120,
    control_updates=80,
    aligned_batch_size=4,
    mmd_weight=3.0,
    mmd_ramp=200,
    backdrop=True,
)
BACKGROUNDS = torch.tensor([[20.0, 40, 160], [120, 160, 40]])


def draw(positions, domains):
    """A position is in [-1, 1]."""
    spot = (-((torch.linspace(-2, 2, 24) - positions[..., None]) ** 2)).exp()[..., None, :, None]
    background = BACKGROUNDS[domains][..., None, None, :]
    row = background + spot * (torch.tensor([255.0, 0, 0]) - background)
    return row.expand(*positions.shape, 24, 24, 3).to(torch.uint8)


def anywhere(*shape):
    return 2 * torch.rand(shape) - 1


def move(positions, actions):
    return (positions + 0.25 * actions[:, 0]).clamp(-1, 1)


def answer(method, request):
    if request.source == "aligned":
        return {"observation": draw(anywhere(request.size, 1).expand(-1, 2), torch.arange(2))}
    assert request.by_domain
    domains = torch.arange(2).repeat_interleave(request.size // 2)
    actions = anywhere(request.size, 1)
    here, future, own = anywhere(3, request.size)
    places = {
        "observation": here,
        "next_observation": move(here, actions),
        "future_observation": future,
        "desired": own,
    }
    batch = {"domain": domains, "action": actions, "terminated": torch.zeros_like(domains).bool()}
    for name in ("observation", "next_observation", "future_observation"):
        batch[name.replace("observation", "state")] = 0.1 * places[name][:, None]
    for name in places.keys() & request.fields:
        batch[name] = draw(places[name], domains)
        if request.latents:
            batch[name] = method.policy.encode(batch[name])
    return {name: batch[name] for name in request.fields}


def batches_for(method, phase):
    return {name: answer(method, request) for name, request in phase.requests.items()}


def build(name, config=CONFIG, group=None, updates=300):
    torch.manual_seed(0)
    context = Context(updates, group or Group(), torch.Generator().manual_seed(0))
    return METHODS[name].load()(config, SPEC, context)


def train(method, updates):
    """Ten batches a phase are used in turn, since drawing them costs more than the update."""
    update = 0
    while update < updates:
        phase = method.phase(update)
        batches = [batches_for(method, phase) for _ in range(10)]
        for step in range(update, phase.until):
            phase.update(batches[step % 10])
        method.end_phase(phase)
        update = phase.until
    return method


def share_of_idle_error(method):
    torch.manual_seed(1)
    (positions, goals), domains = anywhere(2, 40), torch.arange(40) % 2
    idle = (positions - goals).abs().mean()
    control = method.policy.towards(draw(goals, domains).numpy())
    for _ in range(SPEC.episode_steps):
        positions = move(positions, torch.from_numpy(control(draw(positions, domains).numpy())))
    return (positions - goals).abs().mean() / idle
