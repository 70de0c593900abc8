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
    %15 = shape.extent {value = #kk<n>} : i64
    %16 = hlo.procedure %14, %15 {indices = [[#kk<$0>, #kk<0>]], space = [#kk<max(0, n - 1)>]} : (tensor<?x?xf64, #kk.shape<max(0, n - 1), n>>, i64) -> tensor<?x?xf64, #kk.shape<max(0, n - 1), n>> {
    ^bb0(%17: i64, %18: i64, %19: i64, %20: i64):
      %21 = arith.constant 0 : i64
      %22 = arith.gt %20, %21 : (i64, i64) -> i1
      scf.if %22 {
        %23 = arith.constant 0 : i64
        %24 = arith.mul %23, %19 : i64
        %25 = arith.add %17, %24 : i64
        %26 = mem.read %25 : (i64) -> f64
        %27 = arith.constant 1 : i64
        %28 = arith.constant 1 : i64
        %29 = scf.for %30 = %27 to %20 step %28 iter_args(%31 = %26) -> f64 : i64 {
          %32 = arith.mul %30, %19 : i64
          %33 = arith.add %17, %32 : i64
          %34 = mem.read %33 : (i64) -> f64
          %35 = arith.add %31, %34 : f64
          mem.write %35, %33 : f64, i64
          scf.yield %35 : f64
        }
        scf.yield
      } else {
        scf.yield
      }
      fuse.yield
    }
    %36 = hlo.view %9 {index = [#kk<$0 + 1>, #kk<$1>]} : (tensor<?x?xf64, #kk.shape<n, n>>) -> tensor<?x?xf64, #kk.shape<max(0, n - 1), n>>
    %37 = hlo.update %9, %16 {index = [#kk<$0 + 1>, #kk<$1>]} : (tensor<?x?xf64, #kk.shape<n, n>>, tensor<?x?xf64, #kk.shape<max(0, n - 1), n>>) -> tensor<?x?xf64, #kk.shape<n, n>>
    %38 = arith.constant 0 : i64
    %39 = hlo.splat %38 : (i64) -> tensor<?xi64, #kk.shape<k>>
    %40 = arith.lt %1, %39 : (tensor<?xi64, #kk.shape<k>>, tensor<?xi64, #kk.shape<k>>) -> tensor<?xi1, #kk.shape<k>>
    %41 = shape.extent {value = #kk<n>} : i64
    %42 = hlo.splat %41 : (i64) -> tensor<?xi64, #kk.shape<k>>
    %43 = arith.add %1, %42 : tensor<?xi64, #kk.shape<k>>
    %44 = arith.select %40, %43, %1 : (tensor<?xi1, #kk.shape<k>>, tensor<?xi64, #kk.shape<k>>, tensor<?xi64, #kk.shape<k>>) -> tensor<?xi64, #kk.shape<k>>
    %45 = arith.constant 0 : i64
    %46 = hlo.splat %45 : (i64) -> tensor<?xi64, #kk.shape<k>>
    %47 = arith.ge %44, %46 : (tensor<?xi64, #kk.shape<k>>, tensor<?xi64, #kk.shape<k>>) -> tensor<?xi1, #kk.shape<k>>
    %48 = shape.extent {value = #kk<n>} : i64
    %49 = hlo.splat %48 : (i64) -> tensor<?xi64, #kk.shape<k>>
    %50 = arith.lt %44, %49 : (tensor<?xi64, #kk.shape<k>>, tensor<?xi64, #kk.shape<k>>) -> tensor<?xi1, #kk.shape<k>>
    %51 = arith.and %47, %50 : tensor<?xi1, #kk.shape<k>>
    %52 = arith.not %51 : tensor<?xi1, #kk.shape<k>>
    %53 = hlo.reduce %52 {axes = [0], identities = [0 : i1]} : (tensor<?xi1, #kk.shape<k>>) -> tensor<i1> {
    ^bb0(%54: i1, %55: i1):
      %56 = arith.or %54, %55 : i1
      hlo.yield %56 : i1
    }
    %57 = arith.convert %53 : (tensor<i1>) -> tensor<i64>
    %58 = hlo.extract %57 : (tensor<i64>) -> i64
    hlo.check_index %58 {message = "an index is out of range for an axis of extent n"} : i64
    %59 = hlo.view %44 {index = [#kk<$0>]} : (tensor<?xi64, #kk.shape<k>>) -> tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %60 = arith.constant 0 : i64
    %61 = hlo.splat %60 : (i64) -> tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %62 = arith.ge %59, %61 : (tensor<?x?x1xi64, #kk.shape<k, n, 1>>, tensor<?x?x1xi64, #kk.shape<k, n, 1>>) -> tensor<?x?x1xi1, #kk.shape<k, n, 1>>
    %63 = shape.extent {value = #kk<n>} : i64
    %64 = hlo.splat %63 : (i64) -> tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %65 = arith.lt %59, %64 : (tensor<?x?x1xi64, #kk.shape<k, n, 1>>, tensor<?x?x1xi64, #kk.shape<k, n, 1>>) -> tensor<?x?x1xi1, #kk.shape<k, n, 1>>
    %66 = arith.and %62, %65 : tensor<?x?x1xi1, #kk.shape<k, n, 1>>
    %67 = hlo.addresses %37 : (tensor<?x?xf64, #kk.shape<n, n>>) -> tensor<?x?xi64, #kk.shape<n, n>>
    %68 = hlo.view %67 {index = [#kk<0>, #kk<$1>]} : (tensor<?x?xi64, #kk.shape<n, n>>) -> tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %69 = arith.constant 0 : i64
    %70 = hlo.splat %69 : (i64) -> tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %71 = hlo.stride %37 {axis = 0} : (tensor<?x?xf64, #kk.shape<n, n>>) -> i64
    %72 = hlo.splat %71 : (i64) -> tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %73 = arith.mul %59, %72 : tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %74 = arith.add %70, %73 : tensor<?x?x1xi64, #kk.shape<k, n, 1>>
    %75 = mem.gather %66, %68, %74 : (tensor<?x?x1xi1, #kk.shape<k, n, 1>>, tensor<?x?x1xi64, #kk.shape<k, n, 1>>, tensor<?x?x1xi64, #kk.shape<k, n, 1>>) -> tensor<?x?x1xf64, #kk.shape<k, n, 1>>
    %76 = hlo.constant {value = dense<"0x00000000000000400000000000001040"> : tensor<2xf64>} : tensor<2xf64>
    %77 = hlo.view %75 {index = [#kk<$0>, #kk<$1>, #kk<0>]} : (tensor<?x?x1xf64, #kk.shape<k, n, 1>>) -> tensor<?x?x2xf64, #kk.shape<k, n, 2>>
    %78 = hlo.view %76 {index = [#kk<$2>]} : (tensor<2xf64>) -> tensor<?x?x2xf64, #kk.shape<k, n, 2>>
    %79 = arith.div %77, %78 : tensor<?x?x2xf64, #kk.shape<k, n, 2>>
    %80 = arith.constant 1 : i64
    %81 = hlo.splat %80 : (i64) -> tensor<i64>
    %82 = arith.gt %3, %81 : (tensor<i64>, tensor<i64>) -> tensor<i1>
    %83 = arith.convert %82 : (tensor<i1>) -> tensor<i64>
    %84 = hlo.extract %83 : (tensor<i64>) -> i64
    %85 = arith.constant 0 : i64
    %86 = arith.ne %84, %85 : (i64, i64) -> i1
    %87 = scf.if %86 -> tensor<?x?xf64, #kk.shape<n, n>> {
      %88 = hlo.view %0 {index = [#kk<$1>, #kk<$0>]} : tensor<?x?xf64, #kk.shape<n, n>>
      scf.yield %88 : tensor<?x?xf64, #kk.shape<n, n>>
    } else {
      scf.yield %0 : tensor<?x?xf64, #kk.shape<n, n>>
    }
    func.return %79, %87 : tensor<?x?x2xf64, #kk.shape<k, n, 2>>, tensor<?x?xf64, #kk.shape<n, n>>
  }
}
