"""Writes a picture, and OpenCV's blurs and edges of it, beside this file.

It was run with opencv-python-headless 5.1.0.95 and numpy 2.4.6.
"""

from pathlib import Path

import cv2
import numpy as np

HERE = Path(__file__).parent


def picture() -> np.ndarray:
    """Shapes that cross every side, under noise. A long edge fades, so that only hysteresis finds its end."""
    y, x = np.mgrid[:47, :83]
    levels = 60.0 + 0.7 * y
    levels += (y > 30 + 0.1 * x) * np.where(x < 8, 70, 22)
    levels += 120 * (np.hypot(x - 50, y - 12) < 15)
    levels -= 45 * (abs(x - 76) + abs(y - 18) < 11)
    levels += np.random.default_rng(1).normal(0, 3, levels.shape)
    return levels.clip(0, 255).astype(np.uint8)


def main() -> None:
    img = picture()
    np.save(HERE / "img.npy", img)
    for radius, sigma in [(6, 2), (2, 0.8)]:
        # On bytes OpenCV rounds its weights, so floats are the stricter reference.
        blurred = cv2.GaussianBlur(img.astype(np.float32), (2 * radius + 1,) * 2, sigma)
        np.save(HERE / f"blur_{radius}.npy", blurred)
    for low, high in [(50, 150), (15, 40)]:
        np.save(HERE / f"canny_{low}.npy", cv2.Canny(img, low, high))


if __name__ == "__main__":
    main()
