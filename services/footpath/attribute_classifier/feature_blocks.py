"""The table of feature blocks, which says how the default model treats each one.

A block is a group of feature columns that share a meaning and a scale, such as "minutes by place",
which has a column for each place. A stored model holds only each block's name and columns, so the
rest is looked up here by name. The names are keys in users' stored models and must not change.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class FeatureBlock:
    """A block's name, how many of its columns are kept, and which models read them.

    The default model blends two linear models, boosted trees and neural networks.
    """

    name: str
    # The columns that are filled for the most visitors are kept, up to this number.
    max_columns: int = 2500
    # Whether the linear model that learns a penalty for each block reads it.
    for_linear: bool = True
    # Whether the linear model with one penalty reads it. Its blocks must share a scale.
    for_plain_linear: bool = False
    for_trees: bool = True
    for_networks: bool = True


def _log_counts(name: str) -> FeatureBlock:
    """Declare a block of flags, or of logs of counts or times. All of these are on one scale."""
    return FeatureBlock(name, for_plain_linear=True)


def _pairs(name: str) -> FeatureBlock:
    """Declare a block of log counts or times by pair. Pairs are many, so few are kept."""
    return FeatureBlock(name, max_columns=300, for_plain_linear=True)


def _occasions(name: str) -> FeatureBlock:
    """Declare a block of calendar periods. Each is too rare a column for trees and networks."""
    return FeatureBlock(name, for_plain_linear=True, for_trees=False, for_networks=False)


def _means(name: str) -> FeatureBlock:
    """Declare a block whose weighted sum means nothing, though trees can split on it."""
    return FeatureBlock(name, for_linear=False, for_networks=False)


BLOCKS = {
    block.name: block
    for block in (
        FeatureBlock("stays by place"),
        FeatureBlock("share by place"),
        _log_counts("seen by place"),
        _log_counts("minutes by place"),
        FeatureBlock("long stays by place"),
        FeatureBlock("interest by place"),
        FeatureBlock("lingering by place"),
        _pairs("place and next"),
        _pairs("place and arrival"),
        FeatureBlock("stays by category"),
        FeatureBlock("share by category"),
        _log_counts("seen by category"),
        _log_counts("minutes by category"),
        FeatureBlock("long stays by category"),
        FeatureBlock("interest by category"),
        FeatureBlock("lingering by category"),
        _pairs("category and next"),
        _pairs("category and arrival"),
        _log_counts("hours"),
        _pairs("category and hour"),
        _log_counts("arrivals by hour"),
        FeatureBlock("weekdays"),
        _occasions("category that hour"),
        _occasions("category that afternoon"),
        _occasions("category that day"),
        _occasions("category that week"),
        _occasions("that hour"),
        FeatureBlock("first category"),
        FeatureBlock("last category"),
        _means("arrival by category"),
        _means("departure by category"),
        _means("dwell by category"),
        _means("walk by category"),
        FeatureBlock("habits"),
        _means("dates"),
        FeatureBlock("patterns"),
        FeatureBlock("paths"),
    )
}


def block_named(name: str) -> FeatureBlock:
    """Return the declared block of this name.

    A caller of `AttributeClassifier.fit` may make up names. Such a block gets the default fields.
    """
    return BLOCKS.get(name) or FeatureBlock(name)
