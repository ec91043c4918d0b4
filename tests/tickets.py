"""Support tickets with a text, a category, a list, a number, a date and a column of tags."""

import numpy as np
import pandas as pd

WORDS = {
    "billing": ["invoice", "charged"],
    "login": ["password", "locked"],
    "=shipping": ["parcel", "courier"],
    "<b>crypto</b>": ["bitcoin", "wallet"],
}
TAGS = list(WORDS)[:3]
FILLER = [f"{a}{b}" for a in ("he", "lo", "ti", "pa", "su", "ne") for b in ("lp", "rk", "me", "st")]


def tickets(n, seed, *, shares=(0.3, 0.3, 0.3, 0), channels=("mail", "phone"), amount=0, year=2024):
    """A tag brings one of its words. ``shares`` has one for each of `WORDS`."""
    rng = np.random.default_rng(seed)
    tags = [
        [tag for tag, p in zip(WORDS, shares, strict=True) if rng.random() < p] for _ in range(n)
    ]
    told = [[rng.choice(WORDS[tag]) for tag in own if rng.random() < 0.9] for own in tags]
    days = pd.Timestamp(year, 1, 1) + pd.to_timedelta(np.sort(rng.integers(0, 300, n)), "D")
    return pd.DataFrame(
        {
            "ticket_id": [f"T{seed}-{row:05}" for row in range(n)],
            "text": [" ".join([*rng.choice(FILLER, 6), *words]) for words in told],
            "channel": rng.choice([*channels, ""], n),
            "amount": np.where(
                rng.random(n) < 0.1, np.nan, rng.normal(50 + amount, 10, n).round(2)
            ),
            "opened": days.strftime("%d/%m/%Y"),
            "tags": ["|".join(own) for own in tags],
        }
    )


def flags(frame, names):
    """Return a 0/1 column for each of these tags."""
    return frame["tags"].str.get_dummies("|").reindex(columns=names, fill_value=0)
