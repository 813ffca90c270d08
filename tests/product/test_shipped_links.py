"""The two papers' links, trained in full on digits."""

import pytest
from helpers import TOIB, WSDC

import linksim


@pytest.mark.parametrize(("overrides", "users"), [([], 2), (["users=4"], 4), (["channel.type=awgn"], 2)])
def test_toib(overrides, users):
    results = linksim.run(TOIB, overrides)
    accuracies = [row.value for row in results.select("accuracy", snr_db=20)]
    crossed = [row.value for row in results.select("cross_accuracy", snr_db=20) if row.user != row.target_user]
    assert (len(accuracies), len(crossed)) == (users, users * (users - 1))
    assert min(accuracies) >= 0.95
    assert crossed == pytest.approx([0.1] * len(crossed), abs=0.05)  # Three deviations, on 364 images.
    assert results.value("tx_power", snr_db=20) == pytest.approx(1)
    assert results.value("channel_uses", snr_db=20) == 32


@pytest.mark.parametrize(
    ("overrides", "accuracy"),
    [([], 0.95), (["order=256"], 0.95), (["mod.type=psk"], 0.95), (["channel.type=rayleigh"], 0.88)],
)
def test_wsdc(overrides, accuracy):
    results = linksim.run(WSDC, overrides)
    assert results.value("accuracy", snr_db=12) >= accuracy
    assert results.value("tx_power", snr_db=12) == pytest.approx(1, abs=1e-5)
    (metric,) = (node for node in results.link.metrics if node.name == "ser")
    exact = metric.block.closed_form(metric, results.link.sample)
    assert results.value("ser", snr_db=12) == pytest.approx(exact, rel=0.06)


def test_digital_toib():
    results = linksim.run(TOIB, ["mod.type=qam"])
    for user in (1, 2):
        assert results.value("accuracy", snr_db=20, user=user) >= 0.95
        rates = [row.value for row in results.select("ser", user=user)]
        assert rates == sorted(rates, reverse=True)
