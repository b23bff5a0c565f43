"""How colours look to readers who lack one kind of cone, and how far apart they then are."""

import numpy as np

# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
VISIONS = {
    "normal": np.eye(3),
    "protanopia": [
        [0.152286, 1.052583, -0.204868],
        [0.114503, 0.786281, 0.099216],
        [-0.003882, -0.048116, 1.051998],
    ],
    "deuteranopia": [
        [0.367322, 0.860646, -0.227968],
        [0.280085, 0.672501, 0.047413],
        [-0.011820, 0.042940, 0.968881],
    ],
    "tritanopia": [
        [1.255528, -0.076749, -0.178779],
        [-0.078411, 0.930809, 0.147602],
        [0.004733, 0.691367, 0.303900],
    ],
}
# Ottosson's Oklab, in which distance is close to perceived difference.
TO_CONES = [
    [0.4122214708, 0.5363325363, 0.0514459929],
    [0.2119034982, 0.6806995451, 0.1073969566],
    [0.0883024619, 0.2817188376, 0.6299787005],
]
TO_OKLAB = [
    [0.2104542553, 0.7936177850, -0.0040720468],
    [1.9779984951, -2.4285922050, 0.4505937099],
    [0.0259040371, 0.7827717662, -0.8086757660],
]


def as_seen(colours, vision):
    """The linear RGB that stands for (..., 3 or 4) sRGB colours."""
    coded = np.asarray(colours)[..., :3]
    linear = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
    return (linear @ np.transpose(VISIONS[vision])).clip(0, 1)


def oklab(colours, vision):
    """Lightness and two hues, scaled so that black is 100 from white and 2 is just noticeable."""
    return 100 * np.cbrt(as_seen(colours, vision) @ np.transpose(TO_CONES)) @ np.transpose(TO_OKLAB)
