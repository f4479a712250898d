"""The anchors behind a verdict, as arrays for a picture."""

from typing import NamedTuple

import numpy as np

from hardwire.base.strings import String
from hardwire.networks.dtypes import Array
from hardwire.verify.checker.certificate import Anchors
from hardwire.verify.checker.rules.anchors import regions_of
from hardwire.verify.verdict import Verdict


class Ellipsoid(NamedTuple):
    """The states `centre + factor @ u` with |u| <= 1, in the order of the graph's state.

    It says nothing of the `boxed` coordinates. Under a projection P it is the ellipse with centre
    `P @ centre` and factor `P @ factor`.
    """

    string: String  # leads the machine to the anchor's position
    centre: Array
    factor: Array
    boxed: Array


def anchors_of(verdict: Verdict) -> list[Ellipsoid]:
    """None at all unless `verify` gave the verdict, and its longest proof was by anchors."""
    if not isinstance(proof := verdict._proof, Anchors) or not proof.anchors:
        return []
    strings: list[String] = [()]
    for before, symbol in proof.positions:
        strings.append((*strings[before], verdict._alphabet[symbol]))
    regions = regions_of(proof.anchors, len(proof.anchors[0].centre))
    parts = regions.centre, np.split(regions.factors, 2, axis=2)[0], regions.boxed
    return list(map(Ellipsoid, (strings[anchor.position] for anchor in proof.anchors), *parts))
