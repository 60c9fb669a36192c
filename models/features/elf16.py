"""ELF16: colour and Gabor histograms over 18 horizontal stripes (Wu et al., WACV 2016)."""

import cv2
import numpy as np
from scipy import fft

from models.arrays import Floats
from models.crops import Crop, resize
from models.features.canvas import HEIGHT, WIDTH, centre_weights, compiled

STRIPES, CHANNELS, BINS = 18, 28, 16
SIZE = STRIPES * CHANNELS * BINS

GABORS = [
    (aspect, wavelength, sigma, degrees)
    for aspect, wavelength, sigma in [(0.3, 4, 2), (0.3, 8, 2), (0.4, 4, 1), (0.4, 8, 1)]
    for degrees in (0, 90, 45, 135)
]
SPREAD = 0.2
CHROMA_KNEE = (
    0.06  # Signed values are binned by x / (|x| + knee): finest near zero, where most lie.
)
TEXTURE_KNEE = 3.0

_PADDED = (150, 72)  # The canvas plus the widest kernel's reach, rounded up to fast FFT lengths.


def gabor_kernel(aspect: float, wavelength: float, sigma: float, degrees: float) -> Floats:
    """Return a Gabor kernel whose positive and negative lobes each sum to one half."""
    reach = int(np.ceil(2.5 * sigma / aspect))
    y, x = np.mgrid[reach : -reach - 1 : -1, -reach : reach + 1]
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    along, across = x * cos + y * sin, y * cos - x * sin
    kernel = np.exp(-(along**2 + (aspect * across) ** 2) / (2 * sigma**2))
    kernel *= np.cos(2 * np.pi * along / wavelength)
    lobes = np.where(kernel > 0, kernel[kernel > 0].sum(), -kernel[kernel < 0].sum())
    return np.asarray(kernel / (2 * lobes))


def _spectrum(kernel: Floats) -> Floats:
    padded = np.zeros(_PADDED)
    padded[: len(kernel), : len(kernel)] = kernel
    centred = np.roll(padded, -(len(kernel) // 2), axis=(0, 1))
    return np.asarray(fft.rfft2(centred).real, np.float32)  # An even kernel's spectrum is real.


_SPECTRA = np.stack([_spectrum(gabor_kernel(*gabor)) for gabor in GABORS])
_WEIGHTS = centre_weights(WIDTH, SPREAD)


def elf16(crop: Crop) -> Floats:
    """Return 8,064 float32 values, ordered by stripe, channel and bin. Each histogram sums to 1."""
    image = resize(crop, HEIGHT, WIDTH)
    scaled = image.astype(np.float32) / 255
    grey = cv2.cvtColor(scaled, cv2.COLOR_RGB2GRAY)
    spectrum = fft.rfft2((grey - grey.mean()) * 255, _PADDED)
    columns = fft.ifft(spectrum * _SPECTRA, axis=1, overwrite_x=True)[:, :HEIGHT]
    texture = fft.irfft(columns, _PADDED[1], axis=2)
    hsv = np.asarray(cv2.cvtColor(scaled, cv2.COLOR_RGB2HSV), np.float32)
    lab = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2Lab), np.uint8)
    return _histograms(scaled, hsv, lab, texture, _WEIGHTS).ravel()


@compiled
def _squash(value: float, knee: float) -> np.float32:
    half = np.float32(0.5)
    return half + half * np.float32(value) / (abs(np.float32(value)) + np.float32(knee))


@compiled
def _histograms(rgb: Floats, hsv: Floats, lab: Crop, texture: Floats, weights: Floats) -> Floats:
    result = np.zeros((STRIPES, CHANNELS, BINS), np.float32)
    values = np.empty((CHANNELS, WIDTH), np.float32)
    bins = np.empty((CHANNELS, WIDTH), np.uint8)
    for y in range(HEIGHT):
        for x in range(WIDTH):
            r, g, b = rgb[y, x, 0], rgb[y, x, 1], rgb[y, x, 2]
            luma = 0.299 * r + 0.587 * g + 0.114 * b
            values[0, x], values[1, x], values[2, x] = r, g, b
            values[3, x], values[4, x], values[5, x] = hsv[y, x, 0] / 360, hsv[y, x, 1], luma
            values[6, x] = (lab[y, x, 1] - 128.0) / 255
            values[7, x] = (lab[y, x, 2] - 128.0) / 255
            values[8, x], values[9, x] = (b - luma) / 1.772, (r - luma) / 1.402
            values[10, x] = (0.596 * r - 0.274 * g - 0.322 * b) / 1.2
            values[11, x] = (0.211 * r - 0.523 * g + 0.312 * b) / 1.04
        for c in range(6, 12):
            for x in range(WIDTH):
                values[c, x] = _squash(values[c, x], CHROMA_KNEE)
        for c in range(12, CHANNELS):
            for x in range(WIDTH):
                values[c, x] = _squash(texture[c - 12, y, x], TEXTURE_KNEE)
        for c in range(CHANNELS):
            for x in range(WIDTH):
                # The nudge puts a zero that rounding left just below zero in the same bin as zero.
                place = np.int32(values[c, x] * BINS + np.float32(1e-3))
                bins[c, x] = min(place, np.int32(BINS - 1))
        stripe = result[y * STRIPES // HEIGHT]
        for x in range(WIDTH):
            for c in range(CHANNELS):
                stripe[c, bins[c, x]] += weights[x]
    for s in range(STRIPES):
        result[s] /= result[s, 0].sum()
    return result
