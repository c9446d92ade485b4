package jsscan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	esbuild "github.com/evanw/esbuild/pkg/api"
)

func describe(f File) string {
	var list []string
	for _, imp := range f.Imports {
		words := []string{fmt.Sprintf("%d:%s %s", imp.Line, [...]string{"static", "dynamic", "require", "entry"}[imp.Form], imp.Specifier)}
		for _, name := range imp.Names {
			words = append(words, name.Name)
		}
		list = append(list, strings.Join(words, " "))
	}
	for _, use := range f.API {
		list = append(list, fmt.Sprintf("%d:api.%s %t", use.Line, use.Name, use.Called))
	}
	return strings.Join(list, "; ")
}

var cases = map[string]string{
	`import a, { b as c, default as d } from "x"`:                                 "1:static x b default",
	`import*as a from"x";import"y";import{b}from'z'`:                              "1:static x; 1:static y; 1:static z b",
	`import type { A } from "x"; import { type B, c } from "y"`:                   "1:static y c",
	`import type from "x"; export type { A } from "y"`:                            "1:static x",
	"export * as n from 'x'\nexport { a } from 'y'":                               "1:static x; 2:static y a",
	"export { a }\nimport 'x'":                                                    "2:static x",
	`import("x"); import(name); import("a" + b); import.meta`:                     "1:dynamic x",
	"require(`x`); other.require('y')":                                            "1:require x",
	`f({ specifier: "./x.js" }, { specifier: "y" })`:                              "1:entry ./x.js",
	"// import 'a'\n/* import 'b'\n*/ '\\'import \"c\"'":                          "",
	"`import 'a' ${ { b: `${require('x')}` } } import 'c'`":                       "1:require x",
	"a = /['\"`/]/; import 'x'; b = c / d; import 'y' // /":                       "1:static x; 1:static y",
	"if (a) /[`{]/.test(b); f(a) / 2; import 'x' // /":                            "1:static x",
	"a++ / 2; import 'x'; b = -/`/.c; import 'y' // /":                            "1:static x; 1:static y",
	"for (a of /`/.b) void /{/; import 'x'; c.in / 2; import 'y' // /":            "1:static x; 1:static y",
	"#!/usr/bin/env -S node `\nimport 'x'":                                        "2:static x",
	"// a\rimport\u00a0'x' // b\u2028import 'y'":                                  "1:static x; 1:static y",
	"a = 'b\\\r\n`'; import 'x'":                                                  "2:static x",
	"import from from 'x'; export * as 'a b' from 'y'; import * as from from 'z'": "1:static x; 1:static y; 1:static z",
	"a = [...require('x')]":                                                       "1:require x",
	"if (this.api.a) pluginApi\n.b(); rapid.c()":                                  "1:api.a false; 2:api.b true",
}

func TestScan(t *testing.T) {
	for source, want := range cases {
		if got := describe(Scan(source)); got != want {
			t.Errorf("Scan(%q) = %q, want %q", source, got, want)
		}
	}
}

func TestBrokenTextGivesLinesInRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := strings.Split("import|export|require|api|from|type|as|{|}|(|)|.|,|*|/|/*|//|`|${|\\|'x'|\"|\n| |\xef", "|")
	for range 20_000 {
		var source strings.Builder
		for range random.IntN(16) {
			source.WriteString(pieces[random.IntN(len(pieces))] + strings.Repeat(" ", random.IntN(2)))
		}
		for _, imp := range Scan(source.String()).Imports {
			if imp.Line < 1 || imp.Line > 1+strings.Count(source.String(), "\n") {
				t.Fatalf("Scan(%q) has line %d", source.String(), imp.Line)
			}
		}
	}
}

// FuzzScan holds the scan to esbuild's parser: of a valid module, both find the same import statements.
// Of any text at all, the lines are in range.
func FuzzScan(f *testing.F) {
	for source := range cases {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		var found []string
		for _, imp := range Scan(source).Imports {
			if imp.Line < 1 || imp.Line > 1+strings.Count(source, "\n") {
				t.Fatalf("Scan(%q) has line %d", source, imp.Line)
			}
			if imp.Form == Static {
				found = append(found, imp.Specifier)
			}
		}
		want, valid := parsedImports(source)
		// The scan leaves escapes as they are written, and the product decodes a file first.
		if !valid || strings.Contains(strings.Join(found, ""), `\`) || strings.Contains(source, `\u`) || !utf8.ValidString(source) {
			return
		}
		slices.Sort(found)
		if !slices.Equal(slices.Compact(found), want) {
			t.Fatalf("Scan(%q) finds %q, and esbuild %q", source, found, want)
		}
	})
}

// parsedImports returns the distinct specifiers of a module's import and export statements, sorted.
func parsedImports(source string) (specifiers []string, valid bool) {
	note := func(build esbuild.PluginBuild) {
		build.OnResolve(esbuild.OnResolveOptions{Filter: ".*"}, func(args esbuild.OnResolveArgs) (esbuild.OnResolveResult, error) {
			if args.Kind == esbuild.ResolveJSImportStatement {
				specifiers = append(specifiers, args.Path)
			}
			return esbuild.OnResolveResult{Path: "other", External: true}, nil
		})
	}
	result := esbuild.Build(esbuild.BuildOptions{
		Stdin:  &esbuild.StdinOptions{Contents: source + "\n;export {}"},
		Bundle: true, Format: esbuild.FormatESModule,
		Plugins: []esbuild.Plugin{{Name: "note", Setup: note}},
	})
	slices.Sort(specifiers)
	return slices.Compact(specifiers), len(result.Errors) == 0
}
