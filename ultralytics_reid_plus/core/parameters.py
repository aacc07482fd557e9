"""The numbers that are set by hand. Odds are log odds, a score is a calibrated cosine, a size is a box's longer side,
and a view's weight is 1 for a perfect crop. The networks are fitted with these values of the first two groups."""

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

    # What the networks see
    least_reach: float = (
        2.5  # sizes: within which a box is a candidate for a sure prediction; a vague one reaches farther
    )
    most_reach: float = 10.0  # sizes: for any prediction
    candidates: int = 6  # boxes: the nearest, that a track is compared with
    recent_boxes: int = 10  # over which a track's scores and errors are averaged
    course_seconds: float = 1.0  # over which its speed and size are
    most_votes: int = 300  # boxes: the most by which a class leads, so that an old majority can be overturned
    scene_boxes: int = 600  # over which a stream's means fade

    # Decisions
    setting_odds: float = 2.0  # for each unit of log change in `match_thresh` or `track_buffer`
    gone_odds: float = 2.0  # from which a track ends once `track_buffer` is over; keeping it costs less than losing it
    surest_view: float = 5.0  # the most that one crop adds or takes, since any may show something else
    appearance_odds: float = 10.0  # for each unit of score of a perfect crop
    doubt_odds: float = 3.0  # under which a match is contested, and puts the identity in question
    contact_iou: float = 0.7  # of two boxes, from which their tracks are in question too
    showing_odds: float = 0.3  # of being real, from which a track gets an id
    hiding_odds: float = -0.7  # under which a box of a track with an id is not shown
    crop_odds: float = -1.0  # under which a box gets no crop
    tentative_seconds: float = 0.3  # the `track_buffer` of a track that has no id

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
    pending_views: int = 3  # the latest of a track, which stay out of its identity's memory
    view_fade: float = 0.9  # factor: on the older views of a track, for each new one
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
