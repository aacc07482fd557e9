"""The numbers that are set by hand.

Odds are log odds, a size is a box's longer side, and a view's weight is 1 for a perfect crop. The networks and the
scorer are fitted with these values of the first three groups.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..common.settings import Settings, defaults


@dataclass(frozen=True)
class Parameters:
    # Motion
    box_noise: float = 0.02  # sizes: error in the centre of a confident, unoccluded box
    poor_noise: float = 1.3  # factor: what a confidence of 0, or full occlusion, adds to that
    wander: float = 0.033  # sizes per root second: random walk
    drag: float = 0.3  # per second: rate at which a speed fades
    habit_seconds: float = 2.6  # over which a track's own way of moving is judged

    # What the networks are told
    least_reach: float = 2.5  # sizes: within which a box is a candidate for a sure prediction
    most_reach: float = 10.0  # sizes: and for a vague one
    candidates: int = 6  # the nearest boxes, identities or names that a track is compared with
    recent_boxes: int = 10  # over which a track's scores and errors are averaged
    course_seconds: float = 1.0  # over which its speed and size are
    window: int = 600  # boxes or views: over which a stream's statistics, and the votes for a class, fade

    # What the scorer is told
    acquaintances: int = 256  # the latest identities, that a camera remembers
    cohort: int = 48  # the most similar of those, that a resemblance is judged against
    directions: int = 32  # in which one object's views vary, that are whitened
    ridge: float = 8.0  # mean variances: in a direction, at which that variation halves its weight

    # Tracks
    setting_odds: float = 2.0  # for each unit of change in the log of `track_buffer`, or the logit of a threshold
    gone_odds: float = 2.0  # from which a track ends once `track_buffer` is over; keeping it costs less than losing it
    showing_odds: float = 1.2  # of being real, from which a track gets an id
    hiding_odds: float = -1.5  # under which a box is neither shown nor encoded
    doubt_odds: float = 5.0  # under which a match is contested; one crop adds or takes this much at most
    same_seconds: float = 0.3  # for which one object may have had two tracks, or none

    # Crops
    full_detail: float = 128.0  # pixels: a smaller crop weighs less
    poor_crop: float = 0.45  # factor: on the weight of a crop that is small, blurred or cut at its side
    enough_weight: float = 2.2  # of views, under which it is unsure who is on a track
    refresh_seconds: float = 1.1  # after which a perfect crop has an urgency of 1
    unsure_urgency: float = 5.0  # factor: on that, while it is unsure
    least_urgency: float = 0.6  # that gets a crop; 1 more once the savings have run out
    batch_seconds: float = 0.19  # for which crops wait for each other after a forward pass
    full_contrast: float = 0.4  # from which an encoder gets the whole budget; with none it gets half

    # Identity
    memory: float = 20.0  # view weight: over which an identity's look fades
    young_seconds: float = 30.0  # in which a new track may turn out to be someone known
    recall_pause: float = 0.25  # share of its age, for which that is not asked again
    cameras: int = 2  # others, whose identities it is compared with at a time: those that have its nearest
    naming_seconds: float = 7.0  # in which it may lose a name that it was given
    question_seconds: float = 2.0  # for which an identity stays in question
    stay_odds: float = 3.0  # for a track's own identity, when it has missed no box
    near_odds: float = 2.0  # for appearing just where and when an identity was lost
    near_seconds: float = 4.0  # over which that fades
    near_speed: float = 0.33  # sizes a second: how what is near widens
    arrivals: int = 48  # over which the share of returns fades
    usual_returns: float = 0.25  # for each stranger, in the scenes that `wrong_id_rate` is meant for
    top_speed: float = 3.0  # sizes a second: while out of sight
    change_odds: float = 0.5  # against changing an id or a name that was shown


def offset(settings: Settings, key: str, params: Parameters) -> float:
    """The log odds by which a threshold from 0 to 1 is above its default."""
    return params.setting_odds * (_logit(getattr(settings, key)) - _logit(defaults()[key]))


def _logit(share: float) -> float:
    share = min(max(share, 1e-4), 1 - 1e-4)
    return math.log(share / (1 - share))
