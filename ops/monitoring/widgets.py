"""The three kinds of panel that the dashboard uses. `queries` maps a legend to its PromQL."""

from string import ascii_uppercase

from grafana_foundation_sdk.builders import heatmap, prometheus, stat, timeseries
from grafana_foundation_sdk.builders.common import ReduceDataOptions, VizLegendOptions
from grafana_foundation_sdk.builders.dashboard import ThresholdsConfig
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import Threshold, ThresholdsMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

Panel = heatmap.Panel | stat.Panel | timeseries.Panel
SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")


def number(title: str, about: str, unit: str, query: str, red_from: float | None = None) -> Panel:
    steps = [Threshold(color="text"), *([Threshold(value=red_from, color="red")] if red_from else [])]
    panel = stat.Panel().title(title).description(about).datasource(SOURCE).unit(unit).span(4).height(4)
    panel.thresholds(ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
    # Instant, so that a figure from before an outage is not shown as the present one.
    panel.with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
    return panel.reduce_options(ReduceDataOptions().calcs(["last"]))


def lines(title: str, about: str, unit: str, queries: dict[str, str], span: int = 8) -> Panel:
    panel = timeseries.Panel().title(title).description(about).datasource(SOURCE).unit(unit).min(0)
    for name, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(name).expr(query).legend_format(legend).range())
    return panel.legend(VizLegendOptions().show_legend(True)).fill_opacity(10).span(span).height(8)


def buckets(title: str, about: str, query: str) -> Panel:
    target = prometheus.Dataquery().ref_id("A").expr(query).format(PromQueryFormat.HEATMAP).range()
    panel = heatmap.Panel().title(title).description(about).datasource(SOURCE).span(8).height(8)
    panel.color(heatmap.HeatmapColorOptions().scheme("Oranges").fill("dark-orange").steps(64))
    return panel.with_target(target.legend_format("{{le}}")).max_data_points(120)
