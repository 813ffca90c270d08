"""The channels that a receiver stands behind."""

from typing import cast

from linksim.blocks.base.gain_statistics import RowStatistics, StatesGains, states_gains
from linksim.simulator.common.errors import LinkError
from linksim.simulator.protocol.block import Block
from linksim.simulator.protocol.medium import Channel
from linksim.simulator.protocol.site import Site, Tap


def source_of(tap: Tap[Site]) -> Tap[Site]:
    """Behind the blocks that only hand a value on."""
    while tap.node.hands_on:
        tap = tap.node.taps[0]
    return tap


def channels_before(node: Site) -> list[Site]:
    """The row of channels that feeds the node, from the transmitter on."""
    channels: list[Site] = []
    while isinstance((node := source_of(node.taps[0]).node).block, Channel):
        if node.block.equalizes:
            raise LinkError(f"{node.name} has already used the channel's gains. Give it pilots: true instead.")
        if node.ports.inputs[0].per_user:
            raise LinkError(f"the users' signals have added up in {node.name}, so their gains cannot be told apart.")
        channels.insert(0, node)
    if not channels:
        raise LinkError(f"this goes straight after the channel, not after {node.name}.")
    return channels


def all_state_gains(channels: list[Block]) -> bool:
    return bool(channels) and all(map(states_gains, channels))


def statistics_of(channels: list[Block], uses: int) -> RowStatistics | None:
    if not all_state_gains(channels):
        return None
    return RowStatistics(cast(list[StatesGains], channels), uses)
