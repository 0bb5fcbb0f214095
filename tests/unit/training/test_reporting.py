import contextlib
import json
import math

from morphnmt.training.reporting import Reporter


def test_reporter_prints_all_metrics_and_stores_the_finite_ones(tmp_path, capsys):
    train_metrics = {"epoch": 0.5, "learning_rate": 0.002, "tokens_per_second": 1234.5}
    dev_metrics = {"dev_perplexity": 9.0, "dev_bleu": 30.0, "dev2_perplexity": 8.0, "dev2_chrf": 50}
    with contextlib.closing(Reporter(tmp_path, step=0, epoch=0, epochs=1)) as reporter:
        reporter.write_metrics(7, train_metrics | {"loss": math.nan})
        reporter.write_metrics(7, dev_metrics)
    assert capsys.readouterr().err.splitlines() == [
        "step 7  epoch 0.50  loss nan  learning rate 0.002  1,234 tokens/s",
        "step 7  dev perplexity 9.00  BLEU 30.00  dev2 perplexity 8.00  chrF 50.00",
    ]
    records = list(map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines()))
    assert records == [{"step": 7, **train_metrics}, {"step": 7, **dev_metrics}]
