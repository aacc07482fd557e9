"""The method's weights. A cost is in units of 1 - IoU, a score is a calibrated cosine, a size is a box's longer side,
and a view's weight is 1 for a perfect crop."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    # Motion
    box_noise: float = 0.017  # sizes: error in the centre of a confident, unoccluded box
    wander: float = 0.035  # sizes per root second: random walk
    agility: float = 0.3  # sizes a second, per root second: change of speed, until the scene has shown its own
    first_speed: float = 0.8  # sizes a second: spread of a new track's speed, likewise
    drag: float = 0.2  # per second: rate at which a speed fades
    shape_drag: float = 1.2  # per second: the same for growth
    weak_noise: float = 1.9  # factor: what a confidence of 0 adds to a box's error
    occluded_noise: float = 1.1  # factor: what full occlusion adds to it
    habit_seconds: float = 1.5  # seconds: over which a track's own way of moving is judged
    prior_seconds: float = 2.0
    scene_seconds: float = 60.0

    # Association
    base_cost: float = -0.85  # cost: lets a box match with no overlap where the prediction is vague
    position_cost: float = 0.23  # cost: of the log distance from the prediction, in variances
    shape_cost: float = 0.12  # cost: the same for width and height
    vague_cost: float = 0.07  # cost: of the prediction's own log variance
    freedom: float = 4.0
    lost_cost: float = 0.1
    youth_seconds: float = 0.7
    second_cost: float = 0.5
    leftover_iou: float = 0.25
    young_cost: float = 0.35  # cost: for a tentative track
    weak_cost: float = 0.45  # cost: of a confidence of 0
    jump_cost: float = 0.13  # cost: of a change in confidence
    low_seconds: float = 1.0  # seconds: for which weak boxes alone can carry a track
    class_cost: float = 0.05  # cost: for a box of another class
    appearance_cost: float = 1.1  # cost per score: weight of appearance
    neutral_score: float = 0.31  # score: at which appearance says nothing
    duplicate_iou: float = 0.42  # IoU: with a better box, above which a box may be a second one on its object
    duplicate_inside: float = 0.8  # share: of its area inside a better box, likewise
    duplicate_loss: float = 0.35
    duplicate_gap: float = 0.5
    doubling_score: float = 0.08
    miss_evidence: float = 2.0
    range_doubt: float = 4.0
    crop_evidence: float = 0.4

    # Tracks
    sure_confidence: float = 0.66  # confidence: a weaker box is confirmed only by a second one
    filtered: float = 0.2  # share: of the filter in a shown box; the rest is the detector's
    filtered_weak: float = 2.0  # share: added at a confidence of 0, since weak boxes are often parts
    doubt_margin: float = 0.19  # cost: a match won by less puts the identity in question
    contact_iou: float = 0.7  # IoU: with another track's box, likewise
    return_seconds: float = 0.26  # seconds: being lost for longer, likewise
    exit_seconds: float = 1.4  # seconds: after which a track lost at the frame's edge ends

    # Quality of a crop
    cover_confidence: float = 0.29  # confidence: weaker boxes cover nothing
    occlusion_power: float = 1.3  # exponent: of the visible share, in a view's weight
    confidence_power: float = 0.49  # exponent: of the confidence
    full_detail: float = 128  # pixels: a smaller crop says less
    detail_power: float = 0.47  # exponent: of its share of that
    cut_at_side: float = 0.42  # factor: for a crop cut by the frame's left or right edge
    cut_at_end: float = 0.81  # factor: by its top or bottom
    small_or_blurred: float = 0.5  # factor: for a crop under min_crop_size or min_sharpness

    # Choice of crops
    new_urgency: float = 3.9  # urgency: of a track with no embedding
    return_urgency: float = 2.6  # urgency: of a lost track that has a box again
    contest_urgency: float = 2.4  # urgency: of a contested match
    contest_margin: float = 0.22  # cost: a match won by less is contested
    unchecked_urgency: float = 1.6  # urgency: of a track with too few views since it was in question
    checked_weight: float = 2.3  # view weight: that is enough
    refresh_urgency: float = 0.52  # urgency: per interval since the last view
    refresh_seconds: float = 0.66  # seconds: that interval
    settling: float = 1.0  # factor: by which it grows for a track long out of question
    repeat_seconds: float = 0.14  # seconds: closer views say the same
    least_urgency: float = 0.34  # urgency: under which no crop is encoded
    reserve_urgency: float = 0.85  # urgency: added to that as the savings run out
    savings_seconds: float = 1.0  # seconds: of crops that can be saved up

    # Calibration
    prior_views: float = 20.0  # views: that the prior counts as
    window_views: float = 600.0  # views: over which the statistics fade
    crowd_prior: float = 3.2  # objects: in view, at which the scene's mean is half trusted
    usual_spread: float = 0.16  # centred cosine: deviation of strangers for which thresholds are set
    spread_power: float = 0.35  # exponent: with which scores follow the measured deviation
    same_scene: float = 0.2  # share: of the way to 1 by which a scene's people are more alike than samples
    same_kind: float = 0.35  # share: the same for other classes
    useless_lead: float = 0.0
    usual_lead: float = 0.25
    best_view: float = 0.45  # share: of an identity's most similar view, against its mean

    # Identity
    pending_views: int = 3  # views: the latest, which stay out of an identity's memory
    disagree_score: float = 0.27  # score: pending views under it are dropped
    surprise_score: float = 0.1  # score: a clean view under it puts the identity in question
    young_seconds: float = 4.0  # seconds: in which a new track may turn out to be someone known
    question_seconds: float = 2.6  # seconds: for which an identity stays in question
    apart_seconds: float = 0.4  # seconds: closer views are alike whatever the encoder
    enough_weight: float = 2.2  # view weight: after which an unmatched track is confirmed
    half_trust: float = 0.47  # view weight: at which appearance counts half
    stay_gain: float = 0.12  # score: for keeping an identity
    change_loss: float = 0.021  # score: for changing an id that was shown
    leave_loss: float = 0.1  # score: for giving up an identity for a new one
    take_loss: float = 0.031  # score: for taking a visible track's identity
    return_loss: float = 0.07  # score: for any return from out of sight
    near_gain: float = 0.1  # score: for appearing where an identity was lost
    near_seconds: float = 6.2  # seconds: over which that fades
    moment_gain: float = 0.04  # score: more after a moment's occlusion, when crops are at their worst
    moment_seconds: float = 0.6  # seconds: over which that fades
    near_radius: float = 0.52  # sizes: what is near
    near_speed: float = 0.33  # sizes a second: how that widens
    top_speed: float = 2.9  # sizes a second: no object is faster
    same_seconds: float = 0.21  # seconds: for which one object may have had two tracks
    rival_share: float = 0.29  # share: of the second candidate's gain, taken off the first
    many: float = 30.0
    cohort_loss: float = 0.45
    absent_crowd: float = 5.0
    sure_margin: float = 0.5
    idle_rate: float = 0.25
    common_loss: float = 0.7  # factor: of the resemblance to others in view
    ordinary_score: float = 0.2  # score: above which that resemblance counts
    twin_score: float = 0.3  # score: up to which it counts, since one twin is not a crowd
    lookalikes: int = 3  # objects: the most alike, over which it is averaged
    unreliable_loss: float = 0.4  # score: for an encoder that tells nothing apart

    # Names
    name_weight: float = 1.0  # view weight: needed for a name
    name_slack: float = 0.07  # score: a name stays until it is this far under the threshold
    name_strikes: int = 2  # checks: in a row that it takes to lose a name
    name_margin: float = 0.04  # score: over the next name, and over another track with this one
    single_photo: float = 0.85  # factor: on the threshold for one crop, which scores lower than a track
