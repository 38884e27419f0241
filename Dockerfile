# An image with one Go program, its runtime and, if MODEL names one, a checkpoint. It suits amd64 and
# arm64 alike, in this repository or copied into a module that has ndtorch as a tool:
#
#   docker build --build-arg MODEL=sentence-transformers/all-MiniLM-L6-v2 .
#   docker build --build-arg MODEL=HuggingFaceTB/SmolLM2-1.7B-Instruct --build-arg PRECISION=int4 .
#   docker build --platform linux/arm64 --build-arg PACKAGE=./cmd/server .
#
# By default it runs `ndtorch serve` on that checkpoint, under the name "model":
#
#   docker run -p 8080:8080 -e NDTORCH_API_KEYS IMAGE
#
# `make test-slim` runs its ARG, RUN and ENV lines without Docker.

FROM golang:1.26-bookworm AS build
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
WORKDIR /src
COPY . .

# The program; false for a libtorch with MKL; OWNER/NAME on the hub; int8 or int4, to bake only a quantized
# copy of that; and where the steps put their results.
ARG PACKAGE=./cmd/ndtorch
ARG SLIM=true
ARG MODEL=
ARG PRECISION=
ARG OUT=/out
RUN go build -o "$OUT/ndtorch" github.com/ndtorch/ndtorch/cmd/ndtorch
RUN "$OUT/ndtorch" setup --slim="$SLIM" && "$OUT/ndtorch" bundle "$OUT/app"
RUN go build -o "$OUT/app/app" "$PACKAGE"
RUN [ -z "$MODEL" ] || [ -n "$PRECISION" ] || { dir=$(HF_HUB_CACHE="$OUT/app/models" "$OUT/ndtorch" fetch "$MODEL") && ln -sr "$dir" "$OUT/app/model"; }
RUN [ -z "$PRECISION" ] || HF_HUB_CACHE="$OUT/downloads" "$OUT/ndtorch" quantize "hf://$MODEL" --precision "$PRECISION" --output "$OUT/app/model"

FROM debian:bookworm-slim
COPY --from=build /out/app /app
# hub.Fetch and hf:// then find a checkpoint in /app/models by its name, and never use the network.
ENV HF_HUB_CACHE=/app/models
ENV HF_HUB_OFFLINE=1
USER nobody
ENTRYPOINT ["/app/app"]
# With a PACKAGE of your own, put its arguments here, or delete both lines.
EXPOSE 8080
CMD ["serve", "/app/model", "--listen", ":8080"]
