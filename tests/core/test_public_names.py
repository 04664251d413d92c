import pytest
from processes import run_python

import mlcore


@pytest.mark.parametrize(
    ("statement", "advice"),
    [
        ("from mlcore.metrics import accuracy_score", "from sklearn.metrics import accuracy_score"),
        ("import mlcore.metrics as m; m.r2_score", "from sklearn.metrics import r2_score"),
        ("from mlcore.neighbors import BallTree", "from sklearn.neighbors import BallTree"),
        ("from mlcore.pipeline import Pipeline", "from sklearn import pipeline"),
        ("from mlcore.neighbors import nonsense", "cannot import name 'nonsense'"),
    ],
)
def test_a_name_that_only_scikit_learn_has_says_where_it_is(statement, advice):
    with pytest.raises((ImportError, AttributeError), match=advice):
        exec(statement)


def test_importing_the_package_loads_no_estimator():
    code = "import sys, mlcore; print('sklearn' in sys.modules, 'mlcore.neighbors' in sys.modules)"
    assert run_python(code).stdout == "False False\n"


def test_show_config_reports_the_cpu_level(capsys):
    mlcore.show_config()
    assert f"CPU level: {mlcore._kernels.level}" in capsys.readouterr().out


def test_help_and_a_star_import_need_no_optional_package():
    code = """
        import pydoc, sys
        sys.modules.update(dict.fromkeys(["dask", "matplotlib", "polars"]))
        import mlcore
        from mlcore import *
        pages = [pydoc.plain(pydoc.render_doc(module)) for module in (mlcore, tree)]
        print("tabular(" in pages[0], "plot_tree(" in pages[1])
    """
    assert run_python(code).stdout == "True True\n"
