"""What reports call the models. Files that programs read keep the short names."""

_NAMES = {
    "earlybell": "earlybell's risk",
    "svm": "Support vector machine",
    "ann_lstm": "ANN-LSTM network",
    "grid": "Grid network (YOLO-like)",
    "region": "Region network (R-CNN-like)",
    "signed_logistic": "Constrained logistic regression",
    "signed_boosting": "Constrained boosted trees",
    "decision_tree": "Decision tree",
    "logistic": "Logistic regression",
    "random_forest": "Random forest",
    "gradient_boosting": "Gradient-boosted trees",
    "river_logistic": "Online logistic regression",
    "river_tree": "Online decision tree",
    "river_in_term": "Online model taught in term",
    "in_term": "Online model taught in term",
    "absent_seven_days": "The rule “absent for seven days”",
}


def plain_name(model: str) -> str:
    return _NAMES.get(model, model)


def in_a_sentence(model: str) -> str:
    name = plain_name(model)
    if not is_ours(model):
        return name
    name = name.removeprefix("The ")
    return f"the {name[0].lower() if name[1].islower() else name[0]}{name[1:]}"


def is_ours(model: str) -> bool:
    return model in _NAMES
