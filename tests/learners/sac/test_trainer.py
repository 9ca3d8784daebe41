import pytest
import torch

from farreach.core.task import TaskSpec
from farreach.learners.base.group import Group
from farreach.learners.base.method import Context
from farreach.learners.sac.agent import (
    LOG_STD_RANGE,
    SoftControlConfig,
    Transitions,
    soft_target,
    squash,
)
from farreach.learners.sac.hindsight import StateAgent
from farreach.learners.sac.trainer import SoftTrainer


def plain_losses(agent, trainer, config, batch, noise):
    features = agent.features(batch.codes, batch.goal_codes)
    with torch.no_grad():
        temperature = trainer.log_temperature[0].exp()
        following = agent.features(batch.next_codes, batch.goal_codes)
        actions, log_density = squash(*agent.gaussian(following), noise[0])
        values = trainer.targets(torch.cat([following, actions], dim=1)).amin(0)[:, 0]
        values -= temperature * log_density
        target = soft_target(batch.rewards, values, batch.terminated, config.discount)
    estimates = agent.critics(torch.cat([features, batch.actions], dim=1))[..., 0]
    actions, log_density = squash(*agent.gaussian(features), noise[1])
    values = agent.critics(torch.cat([features, actions], dim=1), frozen=True).amin(0)
    entropy = -log_density.mean()
    critic, actor = (estimates - target).square().mean(), -values.mean() - temperature * entropy
    tuning = trainer.log_temperature[0] * (entropy.detach() + actions.shape[1])
    return critic + actor + tuning, {"critic": critic, "actor": actor, "entropy": entropy}


@pytest.mark.parametrize(("hidden", "size"), [((16,), 1), ((16, 8), 2), ((8, 1, 8), 5)])
@pytest.mark.parametrize("tied", [False, True])
def test_the_written_gradients_are_those_of_autograd(hidden, size, tied):
    torch.manual_seed(0)
    config = SoftControlConfig(hidden=hidden, temperature=0.3)
    agent = StateAgent(config, TaskSpec((3,), (2,), False, size, 20)).double()
    trainer = SoftTrainer(agent, config, Context(1, Group(), torch.Generator())).double()
    trained = [*agent.actor.parameters(), *agent.critics.parameters(), trainer.log_temperature]
    with torch.no_grad():
        for parameter in trained[:-1]:
            parameter.normal_()
        agent.actor.biases[-1][..., -1] = LOG_STD_RANGE[1]
        for parameter in agent.critics.parameters() if tied else ():
            parameter[1] = parameter[0]
    shapes = [(64, 3), (64, size), (64, 3), (64, 2), (64,), (2, 64, size)]
    *columns, noise = (torch.randn(shape, dtype=torch.float64) for shape in shapes)
    batch = Transitions(*columns, terminated=torch.rand(64) < 0.2)

    total, expected = plain_losses(agent, trainer, config, batch, noise)
    with torch.no_grad():
        gradients, losses = trainer.gradients(batch, noise)
    torch.testing.assert_close(gradients, list(torch.autograd.grad(total, trained)))
    torch.testing.assert_close({name: losses[name] for name in expected}, expected)
