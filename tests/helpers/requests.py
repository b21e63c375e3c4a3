"""Hypothesis strategies for the JSON that a client might send."""

import base64

from hypothesis import strategies as st

from tests.helpers.tiny_model import picture

PHOTO = picture("orange", "JPEG")
ENCODED = base64.b64encode(PHOTO).decode()

# Lone surrogates are included: JSON can carry them, and UTF-8 cannot.
text = st.text(st.characters(exclude_categories=()) | st.just("\ud800"), max_size=6)
number = st.floats() | st.integers() | st.just(10**400)
anything = st.recursive(
    st.none() | st.booleans() | number | text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=5,
)
item = anything | st.fixed_dictionaries(
    {},
    optional={
        "id": st.sampled_from(["a", "b", 1]) | anything,
        "image": st.just(ENCODED) | anything,
        "features": st.lists(number, min_size=3, max_size=3) | anything | st.dictionaries(text, number),
    },
)
