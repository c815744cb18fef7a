# From the root of a checkout: docker build -f docs/deploy/Dockerfile -t heliograph .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/heliograph ./cmd/heliograph && mkdir /out/empty

FROM scratch
COPY --from=build /out/heliograph /usr/local/bin/heliograph
COPY --from=build --chown=65532:65532 /out/empty /data
COPY --from=build --chown=65532:65532 /out/empty /tmp
USER 65532:65532
ENV PATH=/usr/local/bin HELIOGRAPH_DIR=/data HELIOGRAPH_API=:7400
VOLUME /data
EXPOSE 7400 7500
ENTRYPOINT ["heliograph"]
CMD ["serve"]
