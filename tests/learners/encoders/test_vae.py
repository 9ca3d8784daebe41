import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import conv_transpose2d

from farreach.core.errors import InputError
from farreach.learners.encoders import vae

SHAPE = (48, 36, 3)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_the_divergence_is_that_of_torchs_own_distributions():
    mean, log_variance = torch.randn(2, 6, 5)
    expected = kl_divergence(Normal(mean, log_variance.exp().sqrt()), Normal(0, 1)).sum(1)
    torch.testing.assert_close(vae.prior_divergence(mean, log_variance), expected)


def test_the_posterior_keeps_a_least_variance():
    pictures = torch.randint(256, (4, *SHAPE), dtype=torch.uint8)
    mean, log_variance = vae.Encoder(SHAPE, 5)(pictures)
    assert mean.shape == (4, 5)
    assert (log_variance.exp() >= 0.001).all()


def test_the_decoder_equals_a_plain_transposed_convolution():
    decoder = vae.Decoder(SHAPE, 5, domains=2, backdrop=False)
    latents, domains = torch.randn(4, 5), torch.tensor([0, 1, 0, 1])
    pictures = torch.randint(256, (4, *SHAPE), dtype=torch.uint8)
    last, seen = decoder.convolutions[-1], []
    last.register_forward_hook(lambda layer, inputs, output: seen.append(inputs[0]))
    error = decoder.squared_error(latents, domains, pictures)

    # (tile row, tile column, colour, in, kernel row, kernel column) to (in, colour, 6, 6)
    kernel = last.weight.flip(2, 3).view(3, 3, 3, 16, 2, 2).permute(3, 2, 4, 0, 5, 1)
    plain = conv_transpose2d(seen[0], kernel.reshape(16, 3, 6, 6), stride=3).permute(0, 2, 3, 1)
    plain = plain + last.bias.view(3, 3, 3).tile(16, 12, 1) + 0.5
    torch.testing.assert_close(error, (plain - pictures / 255).square().sum((1, 2, 3)))
    assert (decoder.paint(latents, domains) - 255 * plain).abs().max() <= 0.501


@pytest.mark.parametrize(("told", "differs"), [(1, False), (2, True)])
def test_only_a_conditioned_decoder_heeds_the_domain(told, differs):
    decoder = vae.Decoder(SHAPE, 5, told, backdrop=True)
    first, second = (decoder(torch.ones(1, 5), torch.tensor([domain])) for domain in (0, 1))
    assert torch.equal(first, second) != differs


def test_rare_pictures_weigh_more_up_to_the_clip():
    errors = torch.tensor([[1.0, 10.0, 500.0], [3.0, 20.0, 700.0]])
    log_weights = vae.skewed_log_weights(errors, torch.tensor([4.0, 5.0, 6.0]), skew=-0.5)
    assert log_weights.tolist() == [3.0, 10.0, 20.0]


@pytest.mark.parametrize("shape", [(64, 64, 3), (12, 12, 3)])
def test_pictures_that_the_strides_do_not_fit_are_refused(shape):
    with pytest.raises(InputError, match="multiple of 12"):
        vae.Encoder(shape, 4)
