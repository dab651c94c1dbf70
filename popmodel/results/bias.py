"""The result of `bias`."""

from collections.abc import Iterable

from popmodel.report.bias import bias_page
from popmodel.report.bias_plot import PLOTS
from popmodel.report.page import Part
from popmodel.results.study import Study


class BiasStudy(Study):
    """Its tables are `summary`, `errors` and `draws`."""

    KIND = "bias"
    PLOTS = PLOTS

    def _page(self) -> Iterable[Part]:
        return bias_page(self.figures, self.tables)
