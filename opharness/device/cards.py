"""Which cards there are, told without opening one."""

import os
import re
import socket
from dataclasses import dataclass
from pathlib import Path

from opharness.errors import UserError
from opharness.machine.target import Target


@dataclass(frozen=True)
class Card:
    index: int  # as torch numbers it in this process
    physical: str  # as every process on the machine does

    def __str__(self) -> str:
        return f"{socket.gethostname()}:{self.physical}"


def visible_cards(target: Target, nodes: Path = Path("/dev")) -> tuple[Card, ...]:
    if target.kind == "cpu":
        present = ["0"]
    elif target.kind == "sim":
        present = [str(number) for number in range(target.sim.cards)]
    else:
        pattern = re.compile(r"davinci(\d+)" if target.kind == "npu" else r"nvidia(\d+)")
        found = filter(None, (pattern.fullmatch(node.name) for node in nodes.iterdir()))
        # With no node to be seen, trying to open a card gives the best error.
        present = sorted((match[1] for match in found), key=int) or ["0"]
    if target.uses_cann:
        present = _ascend_visible(present)
    elif target.kind == "cuda" and (named := os.environ.get("CUDA_VISIBLE_DEVICES")):
        present = [re.sub(r"\W", "", name) for name in named.split(",")]
    return tuple(Card(index, physical) for index, physical in enumerate(present))


def _ascend_visible(present: list[str]) -> list[str]:
    """CANN's reading of the variable: it stops at the first item that is not a card."""
    text = os.environ.get("ASCEND_RT_VISIBLE_DEVICES")
    if text is None:
        return present
    chosen = []
    for item in text.split(","):
        if not item.isdecimal() or int(item) >= len(present):
            break
        chosen.append(int(item))
    if not chosen or chosen != sorted(set(chosen)):
        raise UserError(
            f"ASCEND_RT_VISIBLE_DEVICES={text!r} leaves no card. List numbers from 0 to "
            f"{len(present) - 1}, ascending, with commas and no spaces."
        )
    return [present[number] for number in chosen]
