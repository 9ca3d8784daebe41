"""The sections on invariance to planning, self-consistency and the span of the training pairs."""

from farreach.analysis.figures.canvas import BLUE, INK, canvas, legend, svg
from farreach.analysis.pages.page import Panel, Section
from farreach.analysis.results.tables import Record, Table, number, span


def consistency_sections(evaluation: Record) -> list[Section]:
    rows, sentences = [], []
    if invariance := evaluation.get("invariance"):
        rows += [
            ["Success, aimed at the goal", number(invariance["direct"])],
            ["Success, aimed at midpoints", number(invariance["waypoints"])],
            ["Planning invariance", number(invariance["ratio"])],
        ]
        sentences.append(
            f"Invariance is the first success over the second, on {invariance['episodes']} pairs "
            f"at {span(invariance)} {evaluation['unit']}; a true midpoint is drawn at every step. "
            "A policy that ignores its goal scores 1 too."
        )
    if (error := evaluation.get("bellman_error")) is not None:
        rows.append(["Bellman error (nats)", number(error, 3)])
        sentences.append("The Bellman error reads the learned distance as a contrastive logit.")
    if (share := evaluation.get("triangle_violations")) is not None:
        rows.append(["Triangle violations", f"{share:.2%}"])
        sentences.append("A triple of states is a violation if the detour is the shorter way.")
    table = Table(["Measure", "Value"], rows)
    return [Section("Invariance and consistency", " ".join(sentences), table=table)] if rows else []


def training_pair_sections(evaluation: Record) -> list[Section]:
    if not (pairs := evaluation.get("training_pairs")):
        return []
    unit, radius = evaluation["unit"], evaluation["train_radius"]
    farthest = evaluation["bins"][-1]["high"]
    figure, axes = canvas(4.4, 2.6)
    axes.stairs(pairs["shares"], pairs["edges"], fill=True, color=BLUE)
    marks = [(axes.axvline(farthest, color=INK, linewidth=1), "end of the last test bin")]
    caption = (
        f"{pairs['count']:,} pairs of a state and a later one, drawn from the final replay as the "
        f"method draws them. Half were within {pairs['median']:.3g} {unit}, 99% within "
        f"{pairs['p99']:.3g} and all within {pairs['longest']:.3g}."
    )
    if radius is not None:
        line = axes.axvline(radius, color=INK, linewidth=1, linestyle=":")
        marks.insert(0, (line, "training radius"))
        caption += (
            f" {pairs['beyond_radius']:.1%} were beyond the training radius of {radius:g} {unit}, "
            "which holds for an episode's goal and not for where it wanders."
        )
    axes.set_xlim(left=pairs["edges"][0])
    axes.set(xlabel=f"True distance ({unit})", ylabel="Share of pairs")
    legend(figure, marks, columns=2)
    panel = Panel(svg(figure), "True distances of the relabelled training pairs")
    return [Section("How far apart the training pairs were", caption, [panel])]
