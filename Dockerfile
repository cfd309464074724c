# One image for Prefect's server, Dask's scheduler and workers, and the served flows.
FROM python:3.11-slim-bookworm

# All but openssl, which makes Dask's key, are for gmsh.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        libglu1-mesa libgl1 libxcursor1 libxft2 libxinerama1 libgomp1 openssl \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir --constraint /source/requirements.txt "/source[vision]" \
    && rm -rf /source

# A new named volume takes its owner from the folder that it is mounted on.
RUN useradd --create-home --uid 1000 karstwave \
    && install -d -o karstwave -g karstwave /data \
    && install -d -o karstwave -g karstwave -m 700 /keys
USER karstwave
WORKDIR /data
CMD ["karstwave", "--help"]
