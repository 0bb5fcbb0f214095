"""Names of the files in data, model and export directories."""

MANIFEST_FILE = "manifest.json"
PIPELINE_DIRECTORY = "pipeline"
PIPELINE_FILE = f"{PIPELINE_DIRECTORY}/pipeline.json"
SUBWORDS_FILE = f"{PIPELINE_DIRECTORY}/subwords.model"
BASELINE_SUBWORDS_FILE = f"{PIPELINE_DIRECTORY}/baseline.model"
SOURCE_ANALYZER_FILE = f"{PIPELINE_DIRECTORY}/source_analyzer.npz"
TARGET_ANALYZER_FILE = f"{PIPELINE_DIRECTORY}/target_analyzer.npz"

# Data directories
SUMMARY_FILE = "summary.json"
DROPPED_PAIRS_FILE = "dropped.jsonl"
TARGET_WORDS_FILE = "target_words.json"
DEV_RECORDS_FILE = "dev.tfrecord"
DEV_SOURCE_FILE = "dev.source.txt"
DEV_TARGET_FILE = "dev.target.txt"

# Model directories
LATEST_CHECKPOINTS_DIRECTORY = "checkpoints/latest"
BEST_CHECKPOINTS_DIRECTORY = "checkpoints/best"
METRICS_FILE = "metrics.jsonl"
GIN_CONFIG_FILE = "config.gin"
SHORTLIST_FILE = "shortlist.npz"
