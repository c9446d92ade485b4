// Sdk-table prints the table of an installed openclaw package. To embed it in oc-inspect:
//
//	eval "$(scripts/install-peers)" && go generate ./lib/plugin/sdk
package main

import (
	"fmt"
	"log"
	"os"

	"ockit/lib/plugin/sdk"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: sdk-table OPENCLAW_PACKAGE")
	}
	table, err := sdk.Read(os.Args[1])
	if err != nil {
		log.Fatal("sdk-table: ", err)
	}
	fmt.Print(table)
}
