"""``wmm prior``: a table drawn from the prior, and its picture."""

from functools import partial
from pathlib import Path

from wmm import plot
from wmm.cli import figures
from wmm.cli.sampling import numbered
from wmm.cli.streams import open_text, say
from wmm.io.outputs import write_csv
from wmm.io.ownership import check_folder, own_folder
from wmm.prior import sample_prior
from wmm.wording import counted

NAMES = "table.csv", "latent.csv", "prior.png"


def sample_from_prior(
    rows: int,
    columns: int,
    latent_dim: int,
    max_clusters: int | None,
    seed: int,
    out: Path,
    overwrite: bool,
) -> None:
    """Write one draw of the prior, and its picture."""
    check_folder(out, overwrite, NAMES)
    with own_folder(out, overwrite) as draft:
        draw = sample_prior(
            rows, columns, latent_dim=latent_dim, max_clusters=max_clusters, random_state=seed
        )
        # Apart, so that `wmm fit` on the table does not take latent points for measurements.
        for name, word, values in (
            ("table", "column", draw.table),
            ("latent", "latent", draw.latent),
        ):
            with open_text(draft / f"{name}.csv") as handle:
                write_csv(numbered(values, word).assign(label=draw.labels), handle)
        figures.save(partial(plot.prior, draw), 2, draft / "prior.png")
    say(
        f"Drew {counted(rows, 'row')} in {counted(int(draw.labels.max()) + 1, 'cluster')}.",
        f"Written to {out}: {', '.join(NAMES)}",
    )
