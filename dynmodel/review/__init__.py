"""What publishing a snapshot would do to the model and to the real rows. Nothing here writes."""

from dynmodel.review.assessment import Review, review, review_restore

__all__ = ["Review", "review", "review_restore"]
