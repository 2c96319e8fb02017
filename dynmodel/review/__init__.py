"""What publishing a snapshot would do to the model and to the real rows. Nothing here writes."""

from dynmodel.review.assessment import Review, review

__all__ = ["Review", "review"]
