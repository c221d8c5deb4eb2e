"""This package predicts customers' attributes from their places, patterns and paths."""

from footpath.attribute_classifier.blend import AttributeClassifier
from footpath.attribute_classifier.sensors import rank_sensors, sensor_curve, sensor_scores, weigh
from footpath.attribute_classifier.svm import SensorSVM, leave_one_out

__all__ = [
    "AttributeClassifier",
    "SensorSVM",
    "leave_one_out",
    "rank_sensors",
    "sensor_curve",
    "sensor_scores",
    "weigh",
]
