"""The networks against independent sums, and what training promises."""

import jax
import numpy as np
import pytest
from scipy import signal, special
from sklearn.base import clone
from sklearn.metrics import jaccard_score, log_loss

from karstwave.errors import InputError
from karstwave.models.granite import segmenter, training
from karstwave.models.granite.baselines import PixelSegmenter, ThresholdSegmenter
from karstwave.models.granite.batches import AugmentedPatches, WholeFrames, widen_cracks
from karstwave.models.granite.estimators import PaperSegmenter, UNetSegmenter
from karstwave.models.granite.networks import PaperNetwork, class_scores, initial_weights
from karstwave.models.granite.saving import Model, load_model, model_bytes
from karstwave.readers.images import UNLABELLED, from_pixels

from granite_files import cracked


def examples(seeds, shape=(48, 56)):
    pairs = [cracked(seed, shape) for seed in seeds]
    return [from_pixels(image) for image, _ in pairs], [mask for _, mask in pairs]


def iou(fitted, shape=(48, 56)):
    (image,), (mask,) = examples([99], shape)
    return jaccard_score(mask.ravel(), fitted.predict(image).ravel())


@pytest.fixture(scope="module")
def unet():
    images, masks = examples(range(4))
    for mask in masks:
        mask[::2] = UNLABELLED
    return UNetSegmenter(steps=100, batch_size=2).fit(images, masks)


def test_the_papers_network_is_its_layers_written_out():
    random = np.random.default_rng(0)
    weights = initial_weights(PaperNetwork(), 1, 4, 0)
    weights = {name: random.normal(w, 0.05).astype(np.float32) for name, w in weights.items()}
    image = x = random.normal(size=(16, 24, 1)).astype(np.float32)
    for name in "conv1", "conv2", "conv3", "conv4", "conv5", "trans1", "trans2":
        kernels = np.moveaxis(weights[f"{name}.kernel"], 3, 0)
        if name.startswith("conv"):
            padded = np.pad(x, ((1, 1), (1, 1), (0, 0)))
            x = np.dstack([signal.correlate(padded, kernel, "valid") for kernel in kernels])
        else:
            planes = range(x.shape[2])
            x = np.dstack([sum(np.kron(x[..., c], k[..., c]) for c in planes) for k in kernels])
        x = np.maximum(x + weights[f"{name}.bias"], 0)
        if name in ("conv1", "conv2"):
            x = np.max([x[i::2, j::2] for i in (0, 1) for j in (0, 1)], axis=0)
    expected = x @ weights["scores.kernel"][0, 0] + weights["scores.bias"]
    found = class_scores(PaperNetwork(), weights, image[None])[0]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_loss_is_weighted_cross_entropy_over_labelled_pixels():
    random, weights = np.random.default_rng(0), np.array([1.0, 4.0, 2.0])
    logits, labels = random.normal(size=(50, 3)), random.integers(0, 3, 50, np.uint8)
    labels[40:] = UNLABELLED
    chances, known = special.softmax(logits[:40], axis=1), labels[:40]
    expected = log_loss(known, chances, sample_weight=weights[known])
    assert jax.jit(training.weighted_loss)(logits, labels, weights) == pytest.approx(expected, 1e-5)


def test_augmentation_keeps_images_and_masks_together():
    _, masks = examples(range(3), (90, 70))
    patches = AugmentedPatches([mask[..., None].astype(np.float32) for mask in masks], masks, 16, 0)
    for image, mask in zip(*patches(0), strict=True):
        assert not mask.any() or np.corrcoef(image.ravel(), mask.ravel())[0, 1] > 0.9


def test_widened_cracks_stay_solid_and_labelled():
    random, widths = np.random.default_rng(0), []
    mask = np.zeros((64, 64), np.uint8)
    mask[:, 30:34] = 1
    for _ in range(30):
        image, widened = widen_cracks(mask[..., None] * 0.5, mask, 1, random)
        np.testing.assert_array_equal(image[..., 0], widened * 0.5)
        columns = np.flatnonzero(widened[32])
        assert np.ptp(columns) + 1 == len(columns) >= 4
        widths.append(len(columns))
    assert 8 <= max(widths) <= 12 and mask.sum() == 4 * 64


def test_only_cracks_that_grow_are_widened():
    masks = [np.uint8(np.indices((64, 64))[1] < width) for width in (2, 4, 6)]
    for order, widest in (masks, range(7, 19)), (masks[::-1], [6]):
        patches = AugmentedPatches([mask[..., None] for mask in order], order, 64, 0, crack=1)
        assert patches(0)[1].sum(axis=(1, 2)).max() // 64 in widest


def test_an_epoch_shows_every_frame_once_padded_for_the_poolings():
    masks = [np.full((238, 238), n, np.uint8) for n in range(8)]
    frames = WholeFrames([mask[..., None] for mask in masks], masks, 4, 0)
    epoch = np.concatenate([frames(step)[1] for step in (2, 3)])
    assert sorted(epoch[:, 0, 0]) == list(range(8))
    assert epoch.shape == (8, 240, 240) and (epoch[:, 238:] == UNLABELLED).all()


def test_the_unet_learns_from_half_labelled_images_and_takes_any_size(unet):
    assert iou(unet) > 0.9
    assert iou(unet, (37, 101)) > 0.9
    assert unet.predict(np.zeros((1, 1, 3), np.float32)).shape == (1, 1)


def test_the_papers_recipe_learns():
    assert iou(PaperSegmenter(epochs=150).fit(*examples(range(8), (24, 24))), (24, 24)) > 0.7


def test_tiles_join_without_seams(unet, monkeypatch):
    noise = np.random.default_rng(0).uniform(0, 0.7, (24, 300, 1)).astype(np.float32)
    whole = unet.predict(noise)
    monkeypatch.setattr(segmenter, "TILE", 64)
    assert 0.05 < whole.mean() < 0.95
    np.testing.assert_array_equal(unet.predict(noise), whole)


@pytest.mark.parametrize("baseline", [ThresholdSegmenter(), PixelSegmenter(pixels=4000)])
def test_baselines_learn_an_easy_crack(baseline):
    assert iou(clone(baseline).fit(*examples(range(4)))) > 0.95


def test_a_shrunk_image_gives_a_mask_in_register():
    image = (np.indices((61, 83))[1] >= 40).astype(np.float32)
    fitted = ThresholdSegmenter(shrink=4).fit([image[..., None]], [image.astype(np.uint8)])
    np.testing.assert_array_equal(fitted.predict(image[..., None]), image)


def test_a_saved_model_is_the_same_model(unet, tmp_path):
    path, image = tmp_path / "model.safetensors", examples([7])[0][0]
    path.write_bytes(model_bytes(Model(unet, ("rock", "裂隙"))))
    loaded = load_model(path)
    assert loaded.classes == ("rock", "裂隙")
    np.testing.assert_array_equal(loaded.segmenter.predict(image), unet.predict(image))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


def test_training_resumes_exactly_and_only_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_EVERY", 0)
    data, network = examples(range(3), (16, 16)), PaperSegmenter(3, steps=6)

    def stop_at(last):
        def progress(done, total):
            if done >= last:
                raise KeyboardInterrupt(done)

        return progress

    def first_step(estimator, data):
        with pytest.raises(KeyboardInterrupt) as stopped:
            clone(estimator).fit(*data, tmp_path, stop_at(0))
        return stopped.value.args[0]

    with pytest.raises(KeyboardInterrupt):
        clone(network).fit(*data, tmp_path, stop_at(3))
    assert first_step(network, data) == 3
    assert first_step(network, (data[0], [1 - mask for mask in data[1]])) == 0
    assert first_step(network, (data[0][::-1], data[1])) == 0
    assert first_step(clone(network).set_params(learning_rate=0.004), data) == 0
    assert first_step(clone(network).set_params(steps=2), data) == 0
    resumed, straight = clone(network).fit(*data, tmp_path), clone(network).fit(*data)
    assert resumed.losses_ == straight.losses_
    for checkpoint in tmp_path.glob("*/*"):
        checkpoint.write_bytes(b"cut short")
    assert first_step(network, data) == 0
