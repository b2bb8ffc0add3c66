// Makes one call with Pyroscope's published connect-go client, set up as Grafana and Alloy set it up.
//
// Usage: client URL METHOD. The request on standard input and the reply on standard output are protobuf's JSON;
// what goes over the wire is binary. A refusal is printed as {"code", "message"}.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"os"

	"connectrpc.com/connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/querier/v1/querierv1connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func call[In, Out any](method func(context.Context, *connect.Request[In]) (*connect.Response[Out], error)) []byte {
	request := connect.NewRequest(new(In))
	if err := protojson.Unmarshal(must(io.ReadAll(os.Stdin)), request.Any().(proto.Message)); err != nil {
		log.Fatal(err)
	}
	reply, err := method(context.Background(), request)
	if refusal := new(connect.Error); errors.As(err, &refusal) {
		return must(json.Marshal(map[string]string{"code": refusal.Code().String(), "message": refusal.Message()}))
	}
	return must(protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(must(reply, err).Any().(proto.Message)))
}

func answer(url, method string) []byte {
	querier := querierv1connect.NewQuerierServiceClient(http.DefaultClient, url)
	switch method {
	case "Push":
		return call(pushv1connect.NewPusherServiceClient(http.DefaultClient, url).Push)
	case "ProfileTypes":
		return call(querier.ProfileTypes)
	case "LabelNames":
		return call(querier.LabelNames)
	case "LabelValues":
		return call(querier.LabelValues)
	case "SelectMergeStacktraces":
		return call(querier.SelectMergeStacktraces)
	case "SelectSeries":
		return call(querier.SelectSeries)
	case "SelectMergeSpanProfile":
		return call(querier.SelectMergeSpanProfile)
	}
	log.Fatalf("no method %q", method)
	return nil
}

func main() {
	must(os.Stdout.Write(answer(os.Args[1], os.Args[2])))
}
