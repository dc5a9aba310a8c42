import numpy as np

from mkframe_builtins.classifiers import discriminant


def samples(numbers, rng):
    """The class shows faintly in two features, while others vary much for other reasons."""
    features = rng.normal(size=(len(numbers), 12)) * np.repeat([0.1, 3], 6) + np.repeat([0, 9], 6)
    features[np.arange(len(numbers)), numbers] += 1.5
    return features


def test_it_looks_past_what_varies_within_a_class():
    rng = np.random.default_rng(0)
    known, unseen = np.arange(40) % 2, np.arange(200) % 2
    features, tried = samples(known, rng), samples(unseen, rng)
    logits = discriminant.logits(tried, discriminant.fit(features, known, 2))
    means = np.array([features[known == x].mean(axis=0) for x in (0, 1)])
    nearest = np.square(tried[:, None] - means).sum(axis=2).argmin(axis=1)
    assert np.mean(logits.argmax(axis=1) == unseen) > 0.95 > 0.85 > np.mean(nearest == unseen)


def test_training_objects_have_the_logit_zero_and_a_class_without_any_the_least():
    numbers = np.arange(40) % 2
    features = samples(numbers, np.random.default_rng(0))
    logits = discriminant.logits(features, discriminant.fit(features, numbers, 3))
    assert abs(logits[np.arange(40), numbers].mean()) < 1e-3
    assert (logits[:, 2] == -discriminant.SHARPNESS).all()
