builtin.module @tour attributes {options = {unroll_factors = [1], max_supported_rank = 5, enable_ftz = false, fast_math = false, jit = false}, targets = ["x86-64"]} {
  func.func @tour(%0: tensor<?x?xf64, #kk.shape<n, n>>, %1: tensor<?xi64, #kk.shape<k>>, %2: i64) -> (tensor<?x?x2xf64, #kk.shape<k, n, 2>>, tensor<?x?xf64, #kk.shape<n, n>>) attributes {llvm.emit_c_interface = true} {
    %3 = hlo.splat %2 : (i64) -> tensor<i64>
    %4 = arith.constant 0 : i64
    %5 = hlo.splat %4 : (i64) -> tensor<i64>
    %6 = arith.constant 0 : i64
    %7 = hlo.splat %6 : (i64) -> tensor<i64>
    %8 = arith.constant 1 : i64
    %9 = scf.for %10 = %6 to %2 step %8 iter_args(%11 = %0) -> tensor<?x?xf64, #kk.shape<n, n>> : i64 {
      %12 = hlo.splat %10 : (i64) -> tensor<i64>
      %13 = hlo.matmul %11, %0 : tensor<?x?xf64, #kk.shape<n, n>>
      scf.yield %13 : tensor<?x?xf64, #kk.shape<n, n>>
    }
    %14 = hlo.view %9 {index = [#kk<$0>, #kk<$1>]} : (tensor<?x?xf64, #kk.shape<n, n>>) -> tensor<?x?xf64, #kk.shape<max(0, n - 1), n>>
    %15 = hlo.empty : tensor<?x?xf64, #kk.shape<max(0, n - 1), n>>
    %16 = shape.extent {value = #kk<n>} : i64
    %17 = shape.extent {value = #kk<n>} : i64
    %18 = hlo.procedure %15, %14, %16, %17 {indices = [[#kk<$0>, #kk<0>], [#kk<$0>, #kk<0>]], space = [#kk<max(0, n - 1)>]} : (tensor<?x?xf64, #kk.shape<max(0, n - 1), n>>, tensor<?x?xf64, #kk.shape<max(0, n - 1), n>>, i64, i64) -> tensor<?x?xf64, #kk.shape<max(0, n - 1), n>> {
    ^bb0(%19: i64, %20: i64, %21: i64, %22: i64, %23: i64, %24: i64, %25: i64, %26: i64):
      %27 = arith.abs %24 : i64
      %28 = arith.constant 16 : i64
      %29 = arith.gt %27, %28 : (i64, i64) -> i1
      %30 = arith.constant 1 : i64
      %31 = arith.gt %25, %30 : (i64, i64) -> i1
      %32 = arith.select %31, %25, %30 : (i1, i64, i64) -> i64
      %33 = arith.constant 8 : i64
      %34 = arith.select %29, %33, %32 : (i1, i64, i64) -> i64
      %35 = arith.constant 0 : i64
      scf.for %36 = %35 to %25 step %34 : i64 {
        %37 = arith.constant 0 : i64
        %38 = arith.gt %36, %37 : (i64, i64) -> i1
        %39 = scf.if %38 -> f64 {
          %40 = arith.constant 1 : i64
          %41 = arith.sub %36, %40 : i64
          %42 = arith.mul %41, %22 : i64
          %43 = arith.add %19, %42 : i64
          %44 = mem.read %43 : (i64) -> f64
          scf.yield %44 : f64
        } else {
          %45 = arith.mul %36, %24 : i64
          %46 = arith.add %20, %45 : i64
          %47 = mem.read %46 : (i64) -> f64
          %48 = arith.mul %36, %22 : i64
          %49 = arith.add %19, %48 : i64
          mem.write %47, %49 : f64, i64
          scf.yield %47 : f64
        }
        %50 = arith.constant 1 : i64
        %51 = arith.gt %36, %50 : (i64, i64) -> i1
        %52 = arith.select %51, %36, %50 : (i1, i64, i64) -> i64
        %53 = arith.add %36, %34 : i64
        %54 = arith.lt %53, %25 : (i64, i64) -> i1
        %55 = arith.select %54, %53, %25 : (i1, i64, i64) -> i64
        %56 = arith.constant 1 : i64
        %57 = scf.for %58 = %52 to %55 step %56 iter_args(%59 = %39) -> f64 : i64 {
          %60 = arith.mul %58, %24 : i64
          %61 = arith.add %20, %60 : i64
          %62 = mem.read %61 : (i64) -> f64
          %63 = arith.add %59, %62 : f64
          %64 = arith.mul %58, %22 : i64
          %65 = arith.add %19, %64 : i64
          mem.write %63, %65 : f64, i64
          scf.yield %63 : f64
        }
        scf.yield
      }
      fuse.yield
    }
    %66 = hlo.view %9 {index = [#kk<$0 + 1>, #kk<$1>]} : (tensor<?x?xf64, #kk.shape<n, n>>) -> tensor<?x?xf64, #kk.shape<max(0, n - 1), n>>
    %67 = hlo.update %9, %18 {index = [#kk<$0 + 1>, #kk<$1>]} : (tensor<?x?xf64, #kk.shape<n, n>>, tensor<?x?xf64, #kk.shape<max(0, n - 1), n>>) -> tensor<?x?xf64, #kk.shape<n, n>>
    %68 = arith.constant 0 : i64
    %69 = hlo.splat %68 : (i64) -> tensor<?xi64, #kk.shape<k>>
    %70 = arith.lt %1, %69 : (tensor<?xi64, #kk.shape<k>>, tensor<?xi64, #kk.shape<k>>) -> tensor<?xi1, #kk.shape<k>>
    %71 = shape.extent {value = #kk<n>} : i64
    %72 = hlo.splat %71 : (i64) -> tensor<?xi64, #kk.shape<k>>
    %73 = arith.add %1, %72 : tensor<?xi64, #kk.shape<k>>
    %74 = arith.select %70, %73, %1 : (tensor<?xi1, #kk.shape<k>>, tensor<?xi64, #kk.shape<k>>, tensor<?xi64, #kk.shape<k>>) -> tensor<?xi64, #kk.shape<k>>
    %75 = hlo.reduce %1 {axes = [0], identities = [9223372036854775807 : i64]} : (tensor<?xi64, #kk.shape<k>>) -> tensor<i64> {
    ^bb0(%76: i64, %77: i64):
      %78 = math.minimum %76, %77 : i64
      hlo.yield %78 : i64
    }
    %79 = hlo.reduce %1 {axes = [0], identities = [-9223372036854775808 : i64]} : (tensor<?xi64, #kk.shape<k>>) -> tensor<i64> {
    ^bb0(%80: i64, %81: i64):
      %82 = math.maximum %80, %81 : i64
      hlo.yield %82 : i64
    }
    %83 = shape.extent {value = #kk<n>} : i64
    %84 = hlo.splat %83 : (i64) -> tensor<i64>
    %85 = arith.le %75, %79 : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %86 = arith.neg %84 : tensor<i64>
    %87 = arith.lt %75, %86 : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %88 = arith.ge %79, %84 : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %89 = arith.or %87, %88 : tensor<i1>
    %90 = arith.and %85, %89 : tensor<i1>
    %91 = hlo.reduce %90 {axes = [], identities = [0 : i1]} : tensor<i1> {
    ^bb0(%92: i1, %93: i1):
      %94 = arith.or %92, %93 : i1
      hlo.yield %94 : i1
    }
    %95 = arith.convert %91 : (tensor<i1>) -> tensor<i64>
    hlo.check_index %95 {message = "an index is out of range for an axis of extent n"} : tensor<i64>
    %96 = hlo.view %74 {index = [#kk<$0>]} : (tensor<?xi64, #kk.shape<k>>) -> tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %97 = arith.constant 0 : i64
    %98 = hlo.splat %97 : (i64) -> tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %99 = arith.ge %96, %98 : (tensor<?x?x1xi64, #kk.shape<k, n, 1>>, tensor<?x?x1xi64, #kk.shape<k, n, 1>>) -> tensor<?x?x1xi1, #kk.shape<k, n, 1>>
    %100 = shape.extent {value = #kk<n>} : i64
    %101 = hlo.splat %100 : (i64) -> tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %102 = arith.lt %96, %101 : (tensor<?x?x1xi64, #kk.shape<k, n, 1>>, tensor<?x?x1xi64, #kk.shape<k, n, 1>>) -> tensor<?x?x1xi1, #kk.shape<k, n, 1>>
    %103 = arith.and %99, %102 : tensor<?x?x1xi1, #kk.shape<k, n, 1>>
    %104 = hlo.addresses %67 : (tensor<?x?xf64, #kk.shape<n, n>>) -> tensor<?x?xi64, #kk.shape<n, n>>
    %105 = hlo.view %104 {index = [#kk<0>, #kk<$1>]} : (tensor<?x?xi64, #kk.shape<n, n>>) -> tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %106 = arith.constant 0 : i64
    %107 = hlo.splat %106 : (i64) -> tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %108 = hlo.stride %67 {axis = 0} : (tensor<?x?xf64, #kk.shape<n, n>>) -> i64
    %109 = hlo.splat %108 : (i64) -> tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %110 = arith.mul %96, %109 : tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %111 = arith.add %107, %110 : tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %112 = mem.gather %103, %105, %111 : (tensor<?x?x1xi1, #kk.shape<k, n, 1>>, tensor<?x?x1xi64, #kk.shape<k, n, 1>>, tensor<?x?x1xi64, #kk.shape<k, n, 1>>) -> tensor<?x?x1xf64, #kk.shape<k, n, 1>>
    %113 = hlo.constant {value = dense<"0x00000000000000400000000000001040"> : tensor<2xf64>} : tensor<2xf64>
    %114 = hlo.view %112 {index = [#kk<$0>, #kk<$1>, #kk<0>]} : (tensor<?x?x1xf64, #kk.shape<k, n, 1>>) -> tensor<?x?x2xf64, #kk.shape<k, n, 2>>
    %115 = hlo.view %113 {index = [#kk<$2>]} : (tensor<2xf64>) -> tensor<?x?x2xf64, #kk.shape<k, n, 2>>
    %116 = arith.div %114, %115 : tensor<?x?x2xf64, #kk.shape<k, n, 2>>
    %117 = arith.constant 1 : i64
    %118 = hlo.splat %117 : (i64) -> tensor<i64>
    %119 = arith.gt %3, %118 : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %120 = arith.gt %2, %117 : (i64, i64) -> i1
    %121 = arith.convert %120 : (i1) -> i64
    %122 = arith.constant 0 : i64
    %123 = arith.ne %121, %122 : (i64, i64) -> i1
    %124 = scf.if %123 -> tensor<?x?xf64, #kk.shape<n, n>> {
      %125 = hlo.view %0 {index = [#kk<$1>, #kk<$0>]} : tensor<?x?xf64, #kk.shape<n, n>>
      scf.yield %125 : tensor<?x?xf64, #kk.shape<n, n>>
    } else {
      scf.yield %0 : tensor<?x?xf64, #kk.shape<n, n>>
    }
    func.return %116, %124 : tensor<?x?x2xf64, #kk.shape<k, n, 2>>, tensor<?x?xf64, #kk.shape<n, n>>
  }
}
