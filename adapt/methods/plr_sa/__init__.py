"""PLR-SA: pseudo-label refinement and semantic alignment, for features of two different kinds.

Wu Lan and Cui Quanlong, Journal of Zhejiang University (Engineering Science), 2023. What its prose leaves
open is reconstructed from SSAN (Li et al., ACM MM 2020) and STN (Yao et al., ACM MM 2019).
docs/methods/plr-sa.md lists the reconstructions and the departures.
"""

from adapt.methods.plr_sa.method import PlrSa

__all__ = ["PlrSa"]
