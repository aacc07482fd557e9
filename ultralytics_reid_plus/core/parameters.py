"""The method's constants that are set by hand.

Each comment begins with the unit, where there is one. Odds are log odds, a size is a box's longer side, and a perfect
crop has a weight of 1. The networks are fitted with the values in the first two groups.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..common.settings import Settings, defaults


@dataclass(frozen=True)
class Parameters:
    # Motion
    box_noise: float = 0.02  # sizes: error in the centre of a confident, unoccluded box
    poor_noise: float = 1.3  # how many times `box_noise` is added by a score of 0, and by full occlusion
    wander: float = 0.033  # sizes per root second: the random walk of a box
    drag: float = 0.3  # per second: rate at which a speed fades
    habit_seconds: float = 2.6  # the time over which each Kalman filter's predictions are scored

    # The inputs of the motion networks
    least_reach: float = 2.5  # sizes: the gate around a certain prediction, within which a box is a candidate
    most_reach: float = 10.0  # sizes: the widest gate, around an uncertain prediction
    candidates: int = 6  # how many of the nearest boxes, identities or names a track is compared with
    recent_boxes: int = 10  # the number of boxes over which a track's scores and errors are averaged
    course_seconds: float = 1.0  # the time over which a track's velocity and size are averaged
    window: int = 600  # boxes or views: the memory of a stream's statistics, and of a track's votes for a class

    # The matcher
    acquaintances: int = 256  # how many of its latest identities a camera keeps for normalising scores
    cohort: int = 48  # how many of those, the most similar, a similarity is normalised against
    view_noise: float = 0.6  # view weight: with this much, half of a tracklet's variance is noise
    usual_within: float = 0.4  # a view's distance to its own track, as a share of that to others, until it is measured
    most_separation: float = 4.5  # scores: the most that is expected of one object
    kept_on_return: float = 0.75  # the share of a track's own separation that is expected after an absence
    kept_elsewhere: float = 0.65  # the same, on another camera or in a photo
    usual_matches: float = 4.0  # arrivals: how many those two expectations count as
    usual_strangers: float = 1.0  # arrivals: a new camera expects this many strangers for one return
    unseen_objects: float = 16.0  # that share `wrong_id_rate` with those that a camera has seen
    least_allowance: float = 0.4  # the factor on `wrong_id_rate` where few arrivals are returns
    most_allowance: float = 8.0  # the same, where nearly all are
    open_arrivals: int = 32  # how many of the latest arrivals are judged again as others come
    absent_candidates: int = 12  # how many of the nearest absent identities an arrival is compared with

    # Tracks
    setting_odds: float = 2.0  # added for each unit of change in the log of `track_buffer` or the logit of a threshold
    gone_odds: float = 2.0  # the odds that its object has gone at which a track ends, after `track_buffer`
    showing_odds: float = 1.6  # the odds of being real at which a new track gets an id
    hiding_odds: float = -1.5  # a box whose odds of being real are lower is neither shown nor encoded
    doubt_odds: float = 5.0  # a match with lower odds is contested; also the most that one crop adds or takes
    same_seconds: float = 0.3  # how long one object may have two tracks, or none, without raising a doubt
    still_speed: float = 0.1  # sizes a second: an object that is slower counts as standing
    edge_inset: float = 0.1  # of a box's width or height: one that is nearer to the picture's edge may be leaving
    leaving_share: float = 0.3  # of the same: a lost object has left once its course takes this much more over the edge
    leaving_seconds: float = 0.25  # but not before it has been unseen for this long

    # Crops
    full_detail: float = 128.0  # pixels: a smaller crop weighs less
    poor_crop: float = 0.45  # the factor on the weight of a crop that is small, blurred or cut off at a side
    enough_weight: float = 2.2  # until a track's views weigh this much, its identity is unsure
    first_views: int = 12  # how many crops a track gets at short intervals, however poor they are
    first_interval: float = 0.3  # seconds between those
    refresh_seconds: float = 1.4  # the time without a view after which a perfect crop has an urgency of 1
    unsure_urgency: float = 5.0  # the factor on the urgency while a track's identity is unsure
    least_urgency: float = 0.6  # the urgency that a crop needs; it rises by 1 as the budget runs out
    batch_seconds: float = 0.19  # how long after a forward pass crops wait, so that they form a batch
    full_contrast: float = 0.4  # an encoder with this contrast gets the whole budget, and one with none gets half

    # Identity
    memory: float = 20.0  # view weight: later views of this weight fade an identity's appearance by 1 / e
    young_seconds: float = 30.0  # how long a new track may still turn out to be a known identity
    recall_pause: float = 0.25  # the pause between two searches for that identity, as a share of the track's age
    naming_seconds: float = 7.0  # how long a track may still lose a name that it was given
    question_seconds: float = 2.0  # how long a track stays in question after a contested match or an absence
    stay_odds: float = 3.0  # the prior odds that a track that missed no box still has its identity
    near_odds: float = 2.0  # the prior odds for a track that appears just where and when an identity was lost
    near_seconds: float = 4.0  # the time over which `near_odds` fades
    near_speed: float = 0.33  # sizes a second: how fast the area that counts as near grows
    arrivals: int = 48  # the number of arrivals over which the share of returning objects is averaged
    return_odds: float = -1.5  # the prior odds that a track which was lost for long is on its own object again
    top_speed: float = 3.0  # sizes a second: the fastest that an object can move while out of sight
    change_odds: float = 0.5  # the odds against changing an id or a name that was already shown


def offset(settings: Settings, key: str, params: Parameters) -> float:
    """Return the log odds by which the setting `key`, a threshold from 0 to 1, is above its default."""
    return params.setting_odds * (_logit(getattr(settings, key)) - _logit(defaults()[key]))


def _logit(share: float) -> float:
    share = min(max(share, 1e-4), 1 - 1e-4)
    return math.log(share / (1 - share))
