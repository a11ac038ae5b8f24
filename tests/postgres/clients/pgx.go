// Runs statements through pgx, and prints each result as a line of JSON.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctx := context.Background()
	connection, err := pgx.Connect(ctx, os.Args[1])
	check(err)
	check(connection.Ping(ctx))
	for _, sql := range os.Args[2:] {
		rows, err := connection.Query(ctx, sql)
		check(err)
		values, err := pgx.CollectRows(rows, pgx.CollectableRow.Values)
		check(err)
		check(json.NewEncoder(os.Stdout).Encode(values))
	}
	check(connection.Close(ctx))
}
