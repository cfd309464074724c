#!/usr/bin/env bash
# The driver as a batch job, which submits its workers as further jobs. With karstwave on the path:
#   sbatch examples/campaign.sbatch site.toml --out runs/site --cluster examples/slurm.toml
# If it runs out of time, submit it again: it resumes.
#SBATCH --job-name=karstwave-driver
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=04:00:00
#SBATCH --requeue
set -euo pipefail

# Prefect's database must not be on a network file system.
KARSTWAVE_HOME=$(mktemp -d)
export KARSTWAVE_HOME
trap 'rm -rf "$KARSTWAVE_HOME"' EXIT

karstwave run "$@"
