"""Draw what each unsupervised method finds: ``python examples/unsupervised.py [FILE]``.

It needs the ``plot`` extra. The digits are scikit-learn's copy of Alpaydin and Kaynak's.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, make_moons, make_swiss_roll

from mlcore.cluster import KMeans
from mlcore.decomposition import PCA, FastICA
from mlcore.manifold import TSNE, Isomap
from mlcore.mixture import GaussianMixture
from mlcore.neighbors import KernelDensity

rng = np.random.default_rng(0)
figure = Figure(figsize=(12, 11), layout="constrained")
panels = iter(figure.subplots(3, 3).flat)


def panel(title):
    axes = next(panels)
    axes.set(title=title, xticks=[], yticks=[])
    return axes


moons = make_moons(800, noise=0.1, random_state=0)[0]
clusters = KMeans(8, random_state=0).fit(moons)
axes = panel("k-means: 8 centres")
axes.scatter(*moons.T, c=clusters.labels_, s=6, cmap="Dark2")
axes.scatter(*clusters.cluster_centers_.T, c="black", marker="x")

mixtures = [GaussianMixture(k, n_init=3, random_state=0).fit(moons) for k in range(1, 13)]
mixture = min(mixtures, key=lambda model: model.bic(moons))
grid = np.stack(np.meshgrid(np.linspace(-1.5, 2.5, 150), np.linspace(-1, 1.5, 150)))
for title, model in {
    f"Gaussian mixture: BIC picks {mixture.n_components}, with samples": mixture,
    "Kernel density, with samples": KernelDensity(bandwidth=0.08).fit(moons),
}.items():
    axes = panel(title)
    density = np.exp(model.score_samples(grid.reshape(2, -1).T)).reshape(150, 150)
    axes.contourf(*grid, density, cmap="Blues")
    drawn = model.sample(200)[0] if model is mixture else model.sample(200, random_state=0)
    axes.scatter(*drawn.T, c="darkorange", s=4)

digits, labels = load_digits(return_X_y=True)
noisy = digits + rng.normal(0, 4, digits.shape)
pca = PCA(12).fit(noisy)
strips = np.stack([digits, noisy, pca.inverse_transform(pca.transform(noisy))])[:, :4]
tiles = np.pad(strips.reshape(3, 4, 8, 8), [(0, 0), (0, 0), (1, 1), (0, 0)])
picture = tiles.transpose(0, 2, 1, 3).reshape(30, 32)
panel("PCA: clean, noisy, denoised").imshow(picture, cmap="gray_r", vmin=0, vmax=16)

time = np.linspace(0, 8, 1500)
mixed = np.c_[np.sin(5 * time), np.sign(np.sin(3 * time))] @ [[1, 0.6], [0.8, 1]]
curves = np.c_[mixed, FastICA(random_state=0).fit_transform(mixed)]
panel("FastICA: two mixtures, and their sources").plot(time, curves - [0, 4, 9, 13])

tsne = TSNE(random_state=0).fit(digits[:1500])
axes = panel("t-SNE of digits; rings are new rows")
axes.scatter(*tsne.embedding_.T, c=labels[:1500], s=5, cmap="tab10")
placed = tsne.transform(digits[1500:])
axes.scatter(*placed.T, c=labels[1500:], s=18, cmap="tab10", edgecolors="black", linewidths=0.6)

roll, turn = make_swiss_roll(2000, random_state=0)
panel("A Swiss roll, end on").scatter(roll[:, 0], roll[:, 2], c=turn, s=5)
panel("PCA leaves it rolled").scatter(*PCA(2).fit_transform(roll).T, c=turn, s=5)
panel("Isomap unrolls it").scatter(*Isomap(n_neighbors=10).fit_transform(roll).T, c=turn, s=5)

path = sys.argv[1] if len(sys.argv) > 1 else "unsupervised.png"
figure.savefig(path, dpi=70)
print(f"Saved {path}")
