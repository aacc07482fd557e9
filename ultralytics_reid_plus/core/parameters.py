"""The method's weights, which `benchmarks/search.py` fits. A cost is in units of 1 - IoU, a score is a calibrated
cosine, a size is a box's longer side, and a view's weight is 1 for a perfect crop."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    # Motion
    box_noise: float = 0.02  # sizes: error in the centre of a confident, unoccluded box
    poor_noise: float = 1.3  # factor: what a confidence of 0, or full occlusion, adds to that
    wander: float = 0.033  # sizes per root second: random walk
    drag: float = 0.3  # per second: rate at which a speed fades
    habit_seconds: float = 2.6  # seconds: over which a track's own way of moving is judged

    # Association
    base_cost: float = -0.85  # cost: lets a box match with no overlap where the prediction is vague
    position_cost: float = 0.25  # cost: of the log distance from the prediction, in variances
    shape_cost: float = 0.14  # cost: the same for width and height
    vague_cost: float = 0.06  # cost: of the prediction's own log variance
    young_cost: float = 0.42  # cost: for a new track, which fades over `young_seconds` / 7
    unsure_share: float = 0.4  # share: of its gain, with which a tentative or lost track competes for a box
    present_gain: float = 0.1  # cost: that any other track gains besides, so that it keeps even a poor match
    weak_cost: float = 0.42  # cost: of a confidence of 0
    appearance_cost: float = 1.4  # cost per score: weight of appearance
    doubt_margin: float = 0.2  # cost: a match won by less is contested, and puts the identity in question

    # Which boxes are real
    duplicate_iou: float = 0.42  # IoU: with a better box, above which a box may be a second one on its object
    duplicate_loss: float = 0.36  # confidence: that such a box loses
    range_doubt: float = 4.0  # factor: on flicker times log shortfall in size, which gives the confidence lost
    doubling_score: float = 0.065  # confidence: each such step over the threshold halves the time to get an id
    sure_confidence: float = 0.63  # confidence: a weaker box is confirmed only by a second one
    filtered: float = 1.9  # factor: on 1 - confidence, which gives the filter's share in a shown box

    # Crops
    poor_crop: float = 0.45  # factor: on the weight of a crop that is small, blurred or cut at its side
    doubt_urgency: float = 2.5  # urgency: of a contested or returning track; a refresh has 1 / 2 per interval
    refresh_seconds: float = 0.55  # seconds: that interval
    reserve_urgency: float = 0.85  # urgency: needed more as the savings run out
    batch_seconds: float = 0.19  # seconds: for which crops wait for each other after a forward pass
    enough_weight: float = 2.2  # view weight: that settles who is on a track

    # Calibration
    crowd_prior: float = 3.2  # objects: in view, at which the scene's mean is half trusted
    usual_lead: float = 0.3  # score: of an object over its rivals, from which the encoder is fully trusted
    ridge: float = 8.0  # mean variances: in a direction, at which the variation of one object halves its weight
    best_view: float = 0.3  # share: of an identity's most similar view, against its mean

    # Identity
    neutral_score: float = 0.29  # score: at which a view says nothing for or against a track
    young_seconds: float = 7.0  # seconds: in which a new track may turn out to be someone known
    question_seconds: float = 2.6  # seconds: for which an identity stays in question
    half_trust: float = 0.47  # view weight: at which appearance counts half
    stay_gain: float = 0.15  # score: for keeping an identity
    change_loss: float = 0.025  # score: for changing an id that was shown
    leave_loss: float = 0.1  # score: for giving up an identity for a new one
    return_loss: float = 0.07  # score: for any return from out of sight
    near_gain: float = 0.13  # score: for appearing where an identity was lost
    near_seconds: float = 6.0  # seconds: over which that fades
    near_speed: float = 0.33  # sizes a second: how what is near widens
    same_seconds: float = 0.3  # seconds: for which one object may have had two tracks, or none
    rival_share: float = 0.29  # share: of the second candidate's gain, taken off the first; twice that among many
    ordinary_score: float = 0.23  # score: above which a resemblance to others raises the threshold
    common_loss: float = 0.6  # factor: on that resemblance, for others in view
    cohort_loss: float = 0.2  # factor: the same for absent others
    early_loss: float = 0.25  # score: added among many absent ones for a first glimpse, and fading within a second
    many: float = 8.5  # identities: absent, at which they are half trusted to be strangers
    crowd_loss: float = 0.08  # score: added among many absent ones
    regular_gain: float = 0.18  # score: taken off the threshold where all who arrive have been here before
    unreliable_loss: float = 0.4  # score: added to the threshold for an encoder that tells nothing apart
