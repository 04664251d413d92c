"""Maps of data in few dimensions: t-SNE for neighbourhoods, Isomap for curved surfaces."""

from mlcore._redirect import missing_attribute
from mlcore.manifold._isomap import Isomap
from mlcore.manifold._tsne import TSNE

__all__ = ["TSNE", "Isomap"]
__getattr__ = missing_attribute(__name__)
